package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/chanmq/chanmq/adapters"
)

// A role is what sets one kind of binding apart at shutdown.
type role interface {
	// advance begins a stage, and may be called again. It returns a channel
	// that is closed when the stage is over, or nil if it is.
	advance(stage) <-chan struct{}

	// flush waits for what was sent so far.
	flush(context.Context) error

	// owed reports what the program has yet to take back.
	owed() error
}

// A Binding is the lifetime that every role shares.
type Binding struct {
	*session
	role role

	abort context.CancelCauseFunc // ends session.ctx: stop now, whatever is lost
	done  chan struct{}

	errMu sync.Mutex
	err   error
	empty bool // err says only that it was forced, with nothing outstanding
}

func newBinding(c *Conn, addr adapters.Address, r role) *Binding {
	ctx, abort := context.WithCancelCause(context.Background())
	return &Binding{session: newSession(ctx, c, addr), role: r, abort: abort, done: make(chan struct{})}
}

// start runs the binding on a goroutine, and returns once it is ready. Bindings
// are admitted until shutdown reaches the given stage.
func (b *Binding) start(ctx context.Context, until stage, run func()) error {
	if ctx.Err() != nil {
		return BindError(b.addr, ctx.Err())
	}
	if !b.conn.admit(b, until) {
		return BindError(b.addr, ErrClosed)
	}
	go func() {
		run()
		if err := b.Err(); err != nil && b.wasReady() && b.ctx.Err() == nil && adapters.Permanent(err) {
			b.emit(Event{Kind: Ended, Err: err})
		}
		b.abort(ErrClosed)
		close(b.done)
		if b.role.owed() == nil {
			b.conn.forget(b)
		}
	}()
	select {
	case <-b.ready:
		return nil
	case <-b.done:
		if b.wasReady() {
			return nil
		}
		if b.lastErr != nil && adapters.Permanent(b.lastErr) {
			return BindError(b.addr, b.lastErr)
		}
		return BindError(b.addr, ErrClosed)
	case <-ctx.Done():
		if b.decide.Do(func() {}); b.wasReady() {
			return nil
		}
		b.abort(ctx.Err())
		<-b.done
		return BindError(b.addr, withCause(ctx.Err(), b.lastErr))
	}
}

// BindError says which address could not be bound.
func BindError(a adapters.Address, err error) error {
	return fmt.Errorf("chanmq: bind %s: %w", a, err)
}

// wrap says which address an error is about.
func (b *Binding) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("chanmq: %s: %w", b.addr, err)
}

// fail adds to what Err reports.
func (b *Binding) fail(err error) {
	b.errMu.Lock()
	defer b.errMu.Unlock()
	b.err = join(b.err, b.wrap(err))
	b.empty = b.empty && err == nil
}

// forced records that the binding was aborted with so much outstanding.
func (b *Binding) forced(outstanding int, detail string) {
	b.errMu.Lock()
	defer b.errMu.Unlock()
	err := context.Cause(b.ctx)
	if outstanding > 0 {
		err = fmt.Errorf("%w; %s", err, detail)
	}
	b.empty = b.err == nil && outstanding == 0
	b.err = join(b.err, b.wrap(err))
}

// Err says why the binding ended, or is ending; nil if it was asked to.
func (b *Binding) Err() error {
	b.errMu.Lock()
	defer b.errMu.Unlock()
	return b.err
}

// Done is closed when the binding has freed everything.
func (b *Binding) Done() <-chan struct{} { return b.done }

func (b *Binding) ended() bool { return isClosed(b.done) }

// Drain finishes the binding's work and frees it.
func (b *Binding) Drain(ctx context.Context) error {
	return shutdown(ctx, nil, b)
}

// Close is Drain without waiting for held messages or replies.
func (b *Binding) Close() error { return b.Drain(expired()) }

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
