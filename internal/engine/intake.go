package engine

import "context"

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

	syncs   chan chan struct{}
	stopped context.Context
	stop    context.CancelFunc // takes what the source has buffered, and no more
	done    chan struct{}
}

func newIntake[T any](ctx context.Context, source <-chan T, accept func(T) bool, full func(bool) <-chan struct{}) *intake[T] {
	in := &intake[T]{source: source, accept: accept, full: full, syncs: make(chan chan struct{}), done: make(chan struct{})}
	in.stopped, in.stop = context.WithCancel(ctx) //nolint:gosec // the binding calls stop
	return in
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
		case synced := <-in.syncs:
			in.catchUp()
			close(synced)
			room = false
		case <-in.stopped.Done():
			in.catchUp()
			return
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
	synced := make(chan struct{})
	select {
	case in.syncs <- synced:
	case <-in.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-synced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
