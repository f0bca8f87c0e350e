package bind

import (
	"context"
	"errors"
	"fmt"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// A Receiver yields the messages of one address, through any outage. Prefetch
// follows the pace at which they are read and settled.
type Receiver[T any] struct {
	// C may be read from many goroutines. It is closed when intake stops, and
	// then Err says why.
	C <-chan *Msg[T]

	binding
	place adapters.Address
	inbox *engine.Inbox[*Msg[T]]
}

// Recv binds a receiver to an address, declaring it if need be. Whatever is sent
// after it returns reaches it, or a receiver that shares the address.
//
// When ctx ends, intake stops and C is closed. Messages that the program holds
// can still be settled, and then the binding frees itself. Where nothing stores
// the messages, those already prefetched are delivered first.
func Recv[T any](ctx context.Context, c *chanmq.Conn, a Address[T], opts ...RecvOption) (*Receiver[T], error) {
	cfg, err := recvConfig(c, a, opts)
	if err != nil {
		return nil, err
	}
	inbox, err := engine.Receive(ctx, (*engine.Conn)(c), cfg)
	if err != nil {
		return nil, err
	}
	return &Receiver[T]{C: inbox.C(), binding: binding{inbox.Binding}, place: a.place, inbox: inbox}, nil
}

func recvConfig[T any](c *chanmq.Conn, a Address[T], opts []RecvOption) (cfg engine.InboxConfig[*Msg[T]], err error) {
	set, optErr := apply(opts)
	coder, codecErr := newCoder(a.codec)
	traits, err := check(c, a.place, a.mistake, optErr, codecErr)
	if err != nil {
		return cfg, err
	}
	failures, err := checkFailureQueue(c, a)
	if errors.Is(err, errors.ErrUnsupported) && a.failure == "" {
		failures, err = adapters.Address{}, nil
	}
	if err = errors.Join(err, set.fit(traits)); err != nil {
		return cfg, engine.BindError(a.place, err)
	}
	return engine.InboxConfig[*Msg[T]]{
		Address: a.place, Traits: traits, MaxInFlight: set.maxInFlight, MaxHold: set.maxHold,
		ContentType: coder.contentType, Schedule: set.schedule, Failures: failures,
		Decode: func(p *engine.Parcel, header map[string]string) (*Msg[T], error) {
			m := new(Msg[T])
			m.Name, m.ID, m.Header, m.Attempt = p.Name, p.ID, header, p.Attempt
			return m, coder.decode(p.Body, &m.Value)
		},
	}, nil
}

func checkFailureQueue[T any](c *chanmq.Conn, a Address[T]) (adapters.Address, error) {
	queue := a.failureQueue()
	err := checkName(queue)
	if err == nil {
		_, err = (*engine.Conn)(c).Check(queue)
	}
	switch {
	case errors.Is(err, chanmq.ErrInvalidName):
		err = fmt.Errorf("its failure %s: %w; choose another name with FailureQueue", queue, err)
	case errors.Is(err, errors.ErrUnsupported):
		err = fmt.Errorf("%w: this broker has no queue to keep failures in; watch Conn.Events for EventFailed", errors.ErrUnsupported)
	case err != nil:
		err = fmt.Errorf("its failure %s: %w", queue, err)
	}
	return queue, err
}

// RecvChan delivers an address's values to a channel of your own, and acks each
// as it is handed over. A value in a buffer would be lost in a crash, so for a
// stored address the channel must be unbuffered. ctx is as for [Recv].
//
// chanmq never closes the channel. Do not close it before the binding is Done.
func RecvChan[T any](ctx context.Context, c *chanmq.Conn, a Address[T], ch chan<- T, opts ...RecvOption) (Binding, error) {
	cfg, err := recvConfig(c, a, opts)
	switch {
	case err != nil:
		return nil, err
	case ch == nil:
		return nil, engine.BindError(a.place, senseless("the channel is nil"))
	case cfg.Traits.Stored && cap(ch) > 0:
		return nil, engine.BindError(a.place, senseless(
			"a buffered channel would hold acked values that a crash loses; use an unbuffered one, or Recv"))
	}
	cfg.Relay = func(inbox *engine.Inbox[*Msg[T]]) { relay(inbox, ch) }
	inbox, err := engine.Receive(ctx, (*engine.Conn)(c), cfg)
	if err != nil {
		return nil, err
	}
	return binding{inbox.Binding}, nil
}

// relay passes values on until the inbox's channel closes.
func relay[T any](inbox *engine.Inbox[*Msg[T]], ch chan<- T) {
	var m *Msg[T]
	defer func() {
		if recover() != nil {
			inbox.Stop(senseless("the channel given to RecvChan was closed; close the binding first"))
			m.release()
		}
	}()
	for m = range inbox.C() {
		if handOver(inbox, m, ch) {
			m.Ack()
		} else {
			m.release()
		}
	}
}

func handOver[T any](inbox *engine.Inbox[*Msg[T]], m *Msg[T], ch chan<- T) bool {
	select {
	case ch <- m.Value:
		return true
	default:
	}
	for !inbox.Recalled(m.state()) {
		select {
		case ch <- m.Value:
			return true
		case <-inbox.Recall():
		}
	}
	return false
}
