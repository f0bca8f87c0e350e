package bind

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// Each hands messages to f on the given number of goroutines. It returns Err once
// C has closed and every handler has finished.
//
// When f returns nil the message is acked. An error retries it, and one marked
// with [Permanent] rejects it. A panic is logged with its stack, and retries. If f
// settles the message itself, that stands. The context is the message's.
func (r *Receiver[T]) Each(workers int, f func(context.Context, *Msg[T]) error) error {
	if err := spread(workers, func() {
		for m := range r.C {
			r.handle(m, f)
		}
	}); err != nil {
		return err
	}
	return r.Err()
}

// spread runs work on each of some goroutines, and waits for them.
func spread(workers int, work func()) error {
	if err := checkWorkers(workers); err != nil {
		return err
	}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(work)
	}
	wg.Wait()
	return nil
}

func checkWorkers(workers int) error {
	if workers < 1 || workers > mostInFlight {
		return fmt.Errorf("chanmq: %w", senseless("%d workers; want 1 to %d", workers, mostInFlight))
	}
	return nil
}

// handle runs a handler on a message, unless that is no longer ours.
func (r *Receiver[T]) handle(m *Msg[T], f func(context.Context, *Msg[T]) error) {
	if ctx := m.Context(); ctx.Err() == nil {
		m.conclude(r.guard(m, func() error { return f(ctx, m) }))
	}
}

// guard turns a panic into an error, and logs its stack.
func (r *Receiver[T]) guard(m *Msg[T], f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicError(p)
			r.inbox.Warn(m.state(), withStack(err))
		}
	}()
	return f()
}

func panicError(p any) error { return fmt.Errorf("the handler panicked: %v", p) }

func withStack(err error) error { return fmt.Errorf("%w\n%s", err, debug.Stack()) }

// conclude settles a message by its handler's result.
func (m *Msg[T]) conclude(err error) {
	if err == nil {
		m.Ack()
	} else {
		m.Retry(err)
	}
}
