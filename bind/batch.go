package bind

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chanmq/chanmq/internal/engine"
)

// EachBatch is like [Receiver.Each], but hands f up to size messages at a time, on
// one goroutine. A batch that is not full goes once its first has waited for wait.
//
// When f fails, the messages that it left unsettled are split in halves and tried
// again at once, down to single ones, so that one bad row fails alone. f must
// therefore undo a failed batch, or be idempotent.
func (r *Receiver[T]) EachBatch(size int, wait time.Duration, f func(context.Context, []*Msg[T]) error) error {
	if size < 1 || wait < 0 {
		return fmt.Errorf("chanmq: %w", senseless("EachBatch(%d, %v); want a positive size, and no negative wait", size, wait))
	}
	size = min(size, r.inbox.MaxInFlight())
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for first := range r.C {
		timer.Reset(wait)
		batch := r.fill(append(make([]*Msg[T], 0, min(size, 1+len(r.C))), first), size, timer.C)
		r.handleBatch(batch, f)
	}
	return r.Err()
}

// fill adds what is ready, and what comes before the time is up.
func (r *Receiver[T]) fill(batch []*Msg[T], size int, timeUp <-chan time.Time) []*Msg[T] {
	for len(batch) < size {
		batch[len(batch)-1].state().Shelve(true)
		var m *Msg[T]
		select {
		case m = <-r.C:
		default:
			select {
			case m = <-r.C:
			case <-timeUp:
			}
		}
		if m == nil {
			break
		}
		batch = append(batch, m)
	}
	return batch
}

func (r *Receiver[T]) handleBatch(batch []*Msg[T], f func(context.Context, []*Msg[T]) error) {
	batch = slices.DeleteFunc(batch, func(m *Msg[T]) bool { return m.Context().Err() != nil })
	if len(batch) == 0 {
		return
	}
	shelve(batch, false)
	ctx, stop := batchContext(batch)
	err := r.guard(batch[0], func() error { return f(ctx, slices.Clone(batch)) })
	stop()
	if err == nil || len(batch) == 1 {
		for _, m := range batch {
			m.conclude(err)
		}
		return
	}
	batch = slices.DeleteFunc(batch, func(m *Msg[T]) bool { return !r.inbox.Held(m.state()) })
	shelve(batch, true)
	half := len(batch) / 2
	r.handleBatch(batch[:half:half], f)
	r.handleBatch(batch[half:], f)
}

func shelve[T any](batch []*Msg[T], shelved bool) {
	for _, m := range batch {
		m.state().Shelve(shelved)
	}
}

// batchContext ends when the oldest unsettled message is taken from the program.
func batchContext[T any](batch []*Msg[T]) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(batch[0].Context()))
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for _, m := range batch {
			select {
			case <-ctx.Done():
				return
			case <-m.Context().Done():
				if !engine.Settled(m.Context()) {
					cancel(context.Cause(m.Context()))
				}
			}
		}
	})
	return ctx, func() { cancel(nil); watcher.Wait() }
}
