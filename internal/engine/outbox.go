package engine

import (
	"context"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
	"github.com/chanmq/chanmq/internal/wakeup"
	"github.com/chanmq/chanmq/internal/window"
)

// A Waiter follows one message through an outbox.
type Waiter interface {
	// Wanted is asked, under a lock, before each write, and may bring m up to
	// date. False takes the message out, and Sent is not called.
	Wanted(m *adapters.Message) bool

	// Sent gives the outcome.
	Sent(m *adapters.Message, err error)
}

// An entry is what an outbox keeps beside a message.
type entry[V any] struct {
	value  V
	waiter Waiter
	done   func(error) // of the Send hook
	owed   bool        // nobody waits for it, so it is handed back if refused
}

// An outbox holds messages for one address until the broker has confirmed or
// refused each. Its writer is in publish.go.
type outbox[V any] struct {
	*session
	traits adapters.Traits
	copies bool // of what was received, which do not count as sent

	// handBack, if not nil, gets the values that are owed, and all that a
	// shutdown cut off.
	handBack func(V, error)

	// stamp, if not nil, is given each batch just before it is written.
	stamp func(*window.Batch[entry[V]])

	wake wakeup.Signal // for the writer

	mu      sync.Mutex
	window  window.Window[entry[V]]
	ids     ids
	changed gate  // messages left the window
	singles int   // how many more must be sent one at a time
	refusal error // why the broker wants a pause
	blocked bool  // a refusal has been reported, and its end has not
	closing bool
	shut    error // why nothing more is taken
}

func newOutbox[V any](s *session, traits adapters.Traits, limit int) *outbox[V] {
	o := &outbox[V]{session: s, traits: traits, wake: wakeup.NewSignal()}
	o.window.Limit = limit
	return o
}

func (o *outbox[V]) identify(m *adapters.Message) {
	if o.traits.IDs && m.ID == "" {
		m.ID = o.ids.next()
	}
}

// post adds a message, with or without room, and reports whether there is room
// for another. The body is copied.
func (o *outbox[V]) post(m *adapters.Message, e entry[V]) (room bool, err error) {
	o.mu.Lock()
	return o.addAndUnlock(m, e)
}

// put waits for room and adds a message.
func (o *outbox[V]) put(ctx context.Context, m *adapters.Message, e entry[V]) error {
	o.mu.Lock()
	for o.window.Full() && o.shut == nil {
		changed := o.changed.wait()
		o.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
		o.mu.Lock()
	}
	_, err := o.addAndUnlock(m, e)
	return err
}

func (o *outbox[V]) addAndUnlock(m *adapters.Message, e entry[V]) (room bool, err error) {
	if err := o.shut; err != nil {
		o.mu.Unlock()
		return true, err
	}
	o.identify(m)
	began := o.window.Add(m, e)
	room = !o.window.Full()
	o.mu.Unlock()
	if began {
		o.wake.Raise()
	}
	return room, nil
}

// full returns nil if there is room, or else a channel to wait on.
func (o *outbox[V]) full() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.window.Full() || o.shut != nil {
		return nil
	}
	return o.changed.wait()
}

// flush waits until everything added so far has an outcome.
func (o *outbox[V]) flush(ctx context.Context) error {
	o.mu.Lock()
	mark := o.window.Mark()
	o.mu.Unlock()
	return await(ctx, func() <-chan struct{} {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.window.Passed(mark) {
			return nil
		}
		return o.changed.wait()
	})
}

// close takes nothing more, and has the writer stop once the rest is sent.
func (o *outbox[V]) close() {
	o.mu.Lock()
	o.closing = true
	if o.shut == nil {
		o.shut = ErrClosed
	}
	o.mu.Unlock()
	o.purge()
	o.wake.Raise()
}

// purge frees the room of messages that nobody wants any more.
func (o *outbox[V]) purge() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.window.Filter(wanted)
	o.progressed()
}

// progressed is called with the mutex held when messages may have left.
func (o *outbox[V]) progressed() {
	o.changed.open()
	if o.closing && o.window.Len() == 0 {
		o.retire()
	}
}

func wanted[V any](m *adapters.Message, e *entry[V]) bool {
	if m.Delay > 0 {
		m.Delay = max(time.Until(record.ParseTime(m.Header[adapters.HeaderNotBefore])), 0)
	}
	return e.waiter == nil || e.waiter.Wanted(m)
}

// conclude gives an entry its outcome.
func (o *outbox[V]) conclude(m *adapters.Message, e *entry[V], err error) {
	if e.done != nil {
		e.done(err)
	}
	if e.owed && err != nil {
		o.handBack(e.value, err)
	}
	if e.waiter != nil {
		e.waiter.Sent(m, err)
	}
}

// run sends until the outbox is closed and empty, or cannot go on, and returns
// the error that no retry can cure, if that is why.
func (o *outbox[V]) run() error {
	err := o.sustain(o.conn.sending, o.serve)
	o.abandon(o.cause(err))
	return err
}

// cause says why a session ended, given what sustain returned.
func (s *session) cause(err error) error {
	switch {
	case err != nil:
		return err
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	default:
		return ErrClosed
	}
}

// abandon refuses all that is left, and all that comes later.
func (o *outbox[V]) abandon(cause error) {
	o.mu.Lock()
	o.shut = cause
	o.changed.open()
	o.mu.Unlock()
	count := 0
	for {
		o.mu.Lock()
		b := o.window.Next(false, wanted)
		o.mu.Unlock()
		if b == nil {
			break
		}
		count += len(b.Messages)
		for i := range b.Messages {
			b.Entries[i].owed = o.handBack != nil
			o.conclude(&b.Messages[i], &b.Entries[i], cause)
		}
		o.mu.Lock()
		o.window.Land(b, nil)
		o.mu.Unlock()
	}
	o.purge()
	if count > 0 && o.handBack != nil {
		o.emit(Event{Kind: Unsent, Count: count, Err: cause})
	}
}
