package bind

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// A Failure is a message in a failure queue.
type Failure[T any] struct {
	Value    T
	Err      error // why Value is zero, if Body cannot be decoded
	Body     []byte
	Header   Header
	ID       string
	Name     string // the concrete queue or subject that it was sent to
	Group    string // that failed it, if any
	Cause    string
	Attempts int
	At       time.Time

	walk  *failureWalk
	entry *engine.Failure
	gone  bool // guarded by the walk's turn
}

// Failures walks what is in an address's failure queue now, and ends. Looking
// removes nothing. An error ends the walk, and is yielded last.
//
// Replay and Discard are cheapest inside the loop; after it, each must search the
// queue again. On brokers that have no way to look without taking, a walk hides
// from other walks what it has seen, until it ends.
func Failures[T any](ctx context.Context, c *chanmq.Conn, a Address[T]) iter.Seq2[*Failure[T], error] {
	return func(yield func(*Failure[T], error) bool) {
		if more, err := walkFailures(ctx, c, a, yield); err != nil && more {
			yield(nil, err)
		}
	}
}

func walkFailures[T any](ctx context.Context, c *chanmq.Conn, a Address[T], yield func(*Failure[T], error) bool) (more bool, err error) {
	coder, codecErr := newCoder(a.codec)
	if _, err := check(c, a.place, a.mistake, codecErr); err != nil {
		return true, err
	}
	queue, err := checkFailureQueue(c, a)
	if err != nil {
		return true, engine.BindError(a.place, err)
	}
	w := &failureWalk{conn: c, origin: a.place, queue: queue, contentType: coder.contentType, turn: make(chan struct{}, 1)}
	if w.walk, err = engine.Browse(ctx, (*engine.Conn)(c), queue); err != nil {
		return true, err
	}
	defer w.close()
	for {
		e, err := w.walk.Next(ctx)
		if e == nil {
			return true, err
		}
		f := &Failure[T]{
			Body: slices.Clone(e.Body), Header: e.Header(), ID: e.ID, Name: e.Name, Group: e.Record.Group,
			Cause: e.Record.Cause, Attempts: e.Attempt, At: e.Record.FailedAt, walk: w, entry: e,
		}
		f.Err = coder.decode(e.Body, &f.Value)
		if !yield(f, nil) {
			return false, nil
		}
	}
}

// Replay sends the message, as it is stored, back to the queue or group that failed
// it, as a first attempt, and then removes it from the failure queue. Other groups
// do not see it. A receiver with no group has nowhere to be replayed to.
//
// It returns [chanmq.ErrGone] if the failure was already replayed or discarded.
func (f *Failure[T]) Replay(ctx context.Context) error { return f.remove(ctx, true) }

// Discard removes the message from the failure queue, for good. It returns
// [chanmq.ErrGone] if the failure was already replayed or discarded.
func (f *Failure[T]) Discard(ctx context.Context) error { return f.remove(ctx, false) }

func (f *Failure[T]) remove(ctx context.Context, replay bool) error {
	w := f.walk
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if f.gone {
		return w.errGone()
	}
	walk, entry := w.walk, f.entry
	if walk.Over() {
		var err error
		if walk, err = engine.Browse(ctx, (*engine.Conn)(w.conn), w.queue); err != nil {
			return err
		}
		defer w.closeSender()
		defer func() { _ = walk.Close() }() // the removal was confirmed, or reported
		if entry, err = w.find(ctx, walk, entry.Key()); err != nil {
			return err
		}
	}
	if replay {
		if err := w.resend(ctx, entry); err != nil {
			return err
		}
	}
	err := walk.Remove(ctx, entry)
	f.gone = err == nil || errors.Is(err, chanmq.ErrGone)
	if err != nil && replay {
		return fmt.Errorf("%w; the message was sent back all the same", err)
	}
	return err
}

// A failureWalk is what the failures of one walk share.
type failureWalk struct {
	conn          *chanmq.Conn
	origin, queue adapters.Address
	contentType   string
	walk          *engine.Walk

	turn   chan struct{} // held during a removal
	sender *Sender[struct{}]
}

func (w *failureWalk) errGone() error { return fmt.Errorf("chanmq: %s: %w", w.queue, chanmq.ErrGone) }

func (w *failureWalk) find(ctx context.Context, walk *engine.Walk, key string) (*engine.Failure, error) {
	for {
		switch e, err := walk.Next(ctx); {
		case err != nil:
			return nil, err
		case e == nil:
			return nil, w.errGone()
		case e.Key() == key:
			return e, nil
		}
	}
}

func (w *failureWalk) resend(ctx context.Context, e *engine.Failure) error {
	to := e.Origin(w.origin)
	if to.Kind == adapters.Topic && to.Group == "" {
		return fmt.Errorf("chanmq: replay to %s: %w: the receiver that failed it had no group; send its Value again, then Discard it",
			to, errors.ErrUnsupported)
	}
	if w.sender == nil || w.sender.composer.place != to {
		w.closeSender()
		traits, err := check(w.conn, to)
		if err != nil {
			return err
		}
		s := &Sender[struct{}]{composer: composer[struct{}]{place: to, traits: traits}}
		if err := s.start(ctx, w.conn, nil, 1); err != nil {
			return err
		}
		w.sender = s
	}
	m := e.Fresh(to, w.sender.composer.traits)
	m.ContentType = w.contentType
	return w.sender.wait(ctx, w.sender.put(ctx, m, struct{}{}))
}

func (w *failureWalk) closeSender() {
	if w.sender != nil {
		_ = w.sender.Close() // each replay has had its own error
		w.sender.TakeUnsent()
		w.sender = nil
	}
}

func (w *failureWalk) close() {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	w.closeSender()
	_ = w.walk.Close() // at worst, what it saw stays hidden until its lease ends
}
