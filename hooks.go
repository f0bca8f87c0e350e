package chanmq

import (
	"context"

	"github.com/chanmq/chanmq/internal/engine"
)

// Hooks watch a [Conn], for tracing, metrics and alerts. Any may be nil, and then
// costs nothing. They run on the paths that they watch, from many goroutines, so
// they must not block or close what they watch.
type Hooks struct {
	// Send runs before a value is sent or a request is made, and may add to
	// op.Header, which is never nil. done, if not nil, is given the outcome.
	Send func(ctx context.Context, op Operation) (done func(error))

	// Receive runs when the program first asks for the context of a message or
	// request, or settles it. The values of the context that it returns appear in
	// the message's. done, if not nil, is given the cause of a failure, or nil.
	Receive func(ctx context.Context, op Operation) (_ context.Context, done func(error))

	// Event is given every event.
	Event func(Event)
}

// An Operation describes a message to a hook.
type Operation struct {
	System  string // the kind of broker, such as "nats"
	Server  string // its host and port
	Address string // the name that was bound, which may have wildcards
	Group   string
	Name    string // the message's concrete name
	ID      string
	Request bool // it belongs to request-reply
	Header  map[string]string
	Size    int // of the body, in bytes
	Attempt int // 0 when sending
}

// addTo chains h after the hooks in all.
func (h Hooks) addTo(all *engine.Hooks) {
	before := *all
	if h.Send != nil {
		all.Send = func(ctx context.Context, op engine.Operation) (done func(error)) {
			if before.Send != nil {
				done = before.Send(ctx, op)
			}
			return both(done, h.Send(ctx, Operation(op)))
		}
	}
	if h.Receive != nil {
		all.Receive = func(ctx context.Context, op engine.Operation) (_ context.Context, done func(error)) {
			if before.Receive != nil {
				ctx, done = before.Receive(ctx, op)
			}
			ctx, next := h.Receive(ctx, Operation(op))
			return ctx, both(done, next)
		}
	}
	if h.Event != nil {
		all.Event = func(e engine.Event) {
			if before.Event != nil {
				before.Event(e)
			}
			h.Event(newEvent(e))
		}
	}
}

// both unwinds two hooks, either of which may be nil, innermost first.
func both(outer, inner func(error)) func(error) {
	switch {
	case outer == nil:
		return inner
	case inner == nil:
		return outer
	default:
		return func(err error) { inner(err); outer(err) }
	}
}
