package bind

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// A Sender sends values to one address, in order. It is safe for concurrent use.
// Values are batched and pipelined, sent again after an outage, and block once
// too many are unconfirmed: 16 MiB, or the count of [WithMaxInFlight].
//
// A value is encoded after it is taken from C, so do not change what it points to
// once it is sent.
type Sender[T any] struct {
	// C is unbuffered. Each value taken from it is confirmed, or handed back in a
	// [SendError]. Closing it drains the sender, as soon as a send would not block.
	// Once the sender stops nothing reads it, so if that can happen, select on Done too.
	C chan<- T

	binding
	composer composer[T]
	sender   *engine.Sender[T]
}

// A Receipt is the broker's confirmation.
type Receipt struct {
	ID       string // empty if none was given and the broker has no place for one
	Position uint64 // in the stream or queue, on brokers that tell
}

// Send binds a sender to an address, declaring it if need be. ctx bounds only
// this call.
func Send[T any](ctx context.Context, c *chanmq.Conn, a Address[T], opts ...SendOption) (*Sender[T], error) {
	ch := make(chan T)
	s, err := send(ctx, c, a, ch, opts, nil)
	if err != nil {
		return nil, err
	}
	s.C = ch
	return s, nil
}

// SendChan sends what arrives on a channel of your own, until you close it or the
// binding stops. Flush, Drain and Close take in what it has buffered.
//
// The binding is a *[Sender] with a nil C, should you need its other methods.
func SendChan[T any](ctx context.Context, c *chanmq.Conn, a Address[T], ch <-chan T, opts ...SendOption) (Binding, error) {
	var problem error
	switch {
	case ch == nil:
		problem = senseless("the channel is nil")
	case a.wild() && a.route == nil:
		problem = senseless("values on a plain channel need Route to get their concrete names")
	}
	s, err := send(ctx, c, a, ch, opts, problem)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func send[T any](ctx context.Context, c *chanmq.Conn, a Address[T], source <-chan T, opts []SendOption, problem error) (*Sender[T], error) {
	set, optErr := apply(opts)
	coder, codecErr := newCoder(a.codec)
	a.place.Group = ""
	traits, err := check(c, a.place, a.mistake, optErr, codecErr, problem)
	if err != nil {
		return nil, err
	}
	s := &Sender[T]{composer: composer[T]{coder: coder, place: a.place, traits: traits, route: a.route, wild: a.wild()}}
	return s, s.start(ctx, c, source, cmp.Or(set.maxInFlight, traits.SendWindow, defaultInFlight))
}

func (s *Sender[T]) start(ctx context.Context, c *chanmq.Conn, source <-chan T, maxInFlight int) (err error) {
	s.sender, err = engine.Send(ctx, (*engine.Conn)(c), engine.SenderConfig[T]{
		Address: s.composer.place, Traits: s.composer.traits, MaxInFlight: maxInFlight, Source: source,
		Encode: func(m *adapters.Message, v T) error { return s.composer.compose(m, v, nil) },
		Report: func(values []engine.Returned[T]) error {
			return &SendError[T]{Unsent: unsent(values), place: s.composer.place}
		},
	})
	if err == nil {
		s.life = s.sender.Binding
	}
	return err
}

// Publish sends a value and returns once the broker has confirmed it. If ctx ends
// first, a value that was not yet written is taken back; one that was may arrive.
func (s *Sender[T]) Publish(ctx context.Context, v T, opts ...MsgOption) error {
	return s.wait(ctx, s.begin(ctx, v, newDraft(opts)))
}

// Go sends a value without waiting for the broker, and returns a future that
// says how that went. It waits only for room, which is all that ctx bounds.
func (s *Sender[T]) Go(ctx context.Context, v T, opts ...MsgOption) *Future[Receipt] {
	return &s.begin(ctx, v, newDraft(opts)).Future
}

// begin sends a value with the options in d, and frees d.
func (s *Sender[T]) begin(ctx context.Context, v T, d *draft) *sending {
	defer d.free()
	if err := s.composer.compose(&d.Message, v, &d.options); err != nil {
		return s.refuse(&sending{place: &s.composer.place}, err)
	}
	return s.put(ctx, &d.Message, v)
}

func (s *Sender[T]) put(ctx context.Context, m *adapters.Message, v T) *sending {
	p := &sending{place: &s.composer.place, observed: s.sender.Observe(ctx, m)}
	err := ctx.Err()
	if err == nil {
		err = s.sender.Put(ctx, m, v, p)
	}
	if err != nil {
		return s.refuse(p, err)
	}
	return p
}

func (s *Sender[T]) refuse(p *sending, err error) *sending {
	s.sender.Refused(err)
	p.Sent(nil, err)
	return p
}

// Flush waits until the broker has confirmed or refused everything sent so far.
// Its error is a *[SendError] while there are unsent values.
func (s *Sender[T]) Flush(ctx context.Context) error { return s.sender.Flush(ctx) }

// TakeUnsent returns the values that were handed back, and forgets them. Once
// 1,024 are waiting here, C blocks.
func (s *Sender[T]) TakeUnsent() []Unsent[T] { return unsent(s.sender.TakeUnsent()) }

// sending is the future of one send, as the engine sees it.
type sending struct {
	Future[Receipt]
	place    *adapters.Address
	observed func(error)
	over     atomic.Bool // it has an outcome, or its caller has left
}

func (p *sending) Wanted(*adapters.Message) bool { return !p.over.Load() }

func (p *sending) Sent(m *adapters.Message, err error) {
	if p.over.Swap(true) {
		return
	}
	if p.observed != nil {
		p.observed(err)
	}
	if err != nil {
		err = fmt.Errorf("chanmq: send to %s: %w", p.place, err)
	} else {
		p.value = Receipt{ID: m.ID, Position: m.Position}
	}
	p.resolve(err)
}

// wait gives the send up if ctx ends first.
func (s *Sender[T]) wait(ctx context.Context, p *sending) error {
	if _, err := p.Wait(ctx); !p.resolved.Load() {
		<-s.refuse(p, err).Done()
	}
	return p.err
}
