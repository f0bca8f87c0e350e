package engine

import (
	"context"
	"sync"

	"github.com/chanmq/chanmq/internal/wakeup"
)

// burst is how many values an intake takes before it looks for other business.
const burst = 128

// An intake is the goroutine that reads a channel of the program's values.
type intake[T any] struct {
	source <-chan T

	// accept deals with a value without blocking, and reports whether another
	// may follow at once.
	accept func(T) bool

	// full returns nil if a value may be taken, or else a channel to wait on.
	// When urgent, the program is waiting for the source's buffer to empty.
	full func(urgent bool) <-chan struct{}

	// One signal stands for both a stop and a sync, since each channel in a
	// select costs every value something.
	poke    wakeup.Signal
	stopped chan struct{}
	done    chan struct{}

	mu     sync.Mutex
	synced gate
}

func newIntake[T any](source <-chan T, accept func(T) bool, full func(bool) <-chan struct{}) *intake[T] {
	return &intake[T]{
		source: source, accept: accept, full: full,
		poke: wakeup.NewSignal(), stopped: make(chan struct{}), done: make(chan struct{}),
	}
}

// stop has the intake take what the source has buffered, and no more.
func (in *intake[T]) stop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !isClosed(in.stopped) {
		close(in.stopped)
		in.poke.Raise()
	}
}

// run returns when the source is closed or the intake is stopped. A value is
// taken only when there is room for it, so none is ever left in its hands.
func (in *intake[T]) run() {
	defer close(in.done)
	for room := true; ; {
		source := in.source
		var changed <-chan struct{}
		if !room {
			if changed = in.full(false); changed != nil {
				source = nil
			}
		}
		select {
		case v, open := <-source:
			if !open {
				return
			}
			room = in.accept(v) && in.takeReady()
		case <-changed:
		case <-in.poke:
			in.mu.Lock()
			synced, stopped := in.synced, isClosed(in.stopped)
			in.synced = gate{}
			in.mu.Unlock()
			in.catchUp()
			if synced.open(); stopped {
				return
			}
			room = false
		}
	}
}

// takeReady takes values that are ready, since a plain receive is much cheaper
// than a select, and reports whether there is still room.
func (in *intake[T]) takeReady() bool {
	for range burst {
		select {
		case v, open := <-in.source:
			if !open {
				return true
			}
			if !in.accept(v) {
				return false
			}
		default:
			return true
		}
	}
	return true
}

// catchUp takes what the source has buffered. The wait for room ends at the
// latest when the binding does, and then accept hands the values back.
func (in *intake[T]) catchUp() {
	for range len(in.source) {
		_ = await(context.Background(), func() <-chan struct{} { return in.full(true) })
		select {
		case v, open := <-in.source:
			if !open {
				return
			}
			in.accept(v)
		default:
			return
		}
	}
}

// sync returns once every value sent on the source so far has been accepted.
func (in *intake[T]) sync(ctx context.Context) error {
	in.mu.Lock()
	synced := in.synced.wait()
	in.mu.Unlock()
	in.poke.Raise()
	select {
	case <-synced:
	case <-in.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
