package bind

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/chanmq/chanmq/internal/engine"
)

// A Future is a result that is on its way. It resolves exactly once, needs no
// reader, and may be waited on by any number of goroutines.
type Future[T any] struct {
	resolved atomic.Bool
	value    T
	err      error

	mu    sync.Mutex
	done  chan struct{}    // made when first asked for
	first *engine.Delivery // waiting in AckAfter
	more  []*engine.Delivery
}

var resolvedAlready = func() chan struct{} {
	ch := make(chan struct{})
	close(ch)
	return ch
}()

// Done is closed once the future is resolved.
func (f *Future[T]) Done() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.done != nil:
	case f.resolved.Load():
		f.done = resolvedAlready
	default:
		f.done = make(chan struct{})
	}
	return f.done
}

// Wait returns the result. If ctx ends first it returns ctx's error, and the
// future can be waited on again. A responder's failure is a [*RemoteError].
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	if !f.resolved.Load() {
		select {
		case <-f.Done():
		case <-ctx.Done():
		}
	}
	if !f.resolved.Load() {
		var zero T
		return zero, ctx.Err()
	}
	return f.value, f.err
}

// resolve is called once, after any value has been set.
func (f *Future[T]) resolve(err error) {
	f.mu.Lock()
	f.err = err
	f.resolved.Store(true)
	done, first, more := f.done, f.first, f.more
	f.first, f.more = nil, nil
	f.mu.Unlock()
	if first != nil {
		f.settle(first)
	}
	for _, d := range more {
		f.settle(d)
	}
	if done != nil {
		close(done)
	}
}

// then settles a claimed delivery by the result.
func (f *Future[T]) then(d *engine.Delivery) {
	f.mu.Lock()
	resolved := f.resolved.Load()
	switch {
	case resolved:
	case f.first == nil:
		f.first = d
	default:
		f.more = append(f.more, d)
	}
	f.mu.Unlock()
	if resolved {
		f.settle(d)
	}
}

func (f *Future[T]) settle(d *engine.Delivery) {
	if f.err == nil {
		d.Resolve(engine.Verdict{Action: engine.Ack})
	} else {
		d.Resolve(engine.Verdict{Action: engine.Unforwarded, Cause: f.err})
	}
}
