package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/pool"
)

const (
	// stuckAfter is how long an adapter gets to notice that its context ended
	// before its connection is cut to free it.
	stuckAfter = 500 * time.Millisecond

	// steadyAfter is how long a session must have worked for its loss to be a
	// new outage, rather than more of the last.
	steadyAfter = 100 * time.Millisecond
)

var (
	errLost  = errors.New("the connection was lost")
	errStuck = errors.New("a call into the broker's client did not return, so its connection was cut")
)

// A session keeps one address bound through outages.
type session struct {
	conn *Conn
	addr adapters.Address
	name string // in events

	ctx    context.Context // ends when the owner must stop by force
	wanted context.Context // ends too when there is no reason to bind again
	retire context.CancelFunc
	ready  chan struct{} // closed when the address is first bound
	decide sync.Once     // either closes ready, or sees to it that nothing will

	// These belong to the goroutine in sustain.
	boundAt     time.Time // zero while unbound
	interrupted bool
	lastErr     error
}

func newSession(ctx context.Context, c *Conn, addr adapters.Address) *session {
	s := &session{conn: c, addr: addr, name: addr.Name, ctx: ctx, ready: make(chan struct{})}
	s.wanted, s.retire = context.WithCancel(ctx)
	return s
}

func (s *session) emit(e Event) {
	if e.Name == "" {
		e.Name = s.name
	}
	e.Group = s.addr.Group
	s.conn.report.emit(e)
}

func (s *session) wasReady() bool { return isClosed(s.ready) }

// sustain calls run with a live connection, again and again, until it returns
// nil or the session is no longer wanted. It returns only a permanent error.
func (s *session) sustain(p *pool.Pool[adapters.Conn], run func(context.Context, adapters.Conn) error) error {
	for failures := 1; ; failures++ {
		h, err := p.Get(s.wanted)
		if err == nil {
			err = during(s.ctx, h, run)
			p.Put(h)
		}
		if err == nil {
			return nil
		}
		if s.lastErr == nil || s.wanted.Err() == nil {
			s.lastErr = err
		}
		switch {
		case s.wanted.Err() != nil || errors.Is(err, pool.ErrClosed):
			return nil
		case adapters.Permanent(err):
			return err
		case !s.boundAt.IsZero() && time.Since(s.boundAt) > steadyAfter:
			failures = 1
		}
		s.boundAt = time.Time{}
		if !s.interrupted {
			s.interrupted = true
			s.emit(Event{Kind: Interrupted, Err: err})
		}
		if !backoff.Sleep(s.wanted, backoff.Delay(failures)) {
			return nil
		}
	}
}

// bound is called by run once the address is in working order. It reports
// whether that ends an interruption.
func (s *session) bound() (resumed bool) {
	s.boundAt = time.Now()
	resumed, s.interrupted = s.interrupted, false
	if resumed {
		s.emit(Event{Kind: Resumed})
	}
	if !s.wasReady() {
		s.decide.Do(func() { close(s.ready) })
		return false
	}
	return resumed
}

// explain replaces a cancellation of ours with its reason, since a program would
// take it for its own and ignore it.
func (s *session) explain(err error) error {
	switch {
	case !errors.Is(err, context.Canceled):
		return err
	case s.ctx.Err() != nil:
		return ErrClosed
	default:
		return errLost
	}
}

// during calls run with a context that ends with the connection as well.
func during(ctx context.Context, h *pool.Handle[adapters.Conn], run func(context.Context, adapters.Conn) error) error {
	runCtx, cancel := context.WithCancel(ctx)
	returned, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		defer cancel()
		select {
		case <-returned:
		case <-h.Done():
		case <-ctx.Done():
			select {
			case <-returned:
			case <-time.After(stuckAfter):
				h.Discard(errStuck)
			}
		}
	}()
	err := run(runCtx, h.Conn)
	close(returned)
	<-watched
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case h.Err() != nil && !adapters.Permanent(err):
		// The next dial decides whether the cause is permanent, so only the
		// text is kept.
		return fmt.Errorf("connection lost: %s", h.Err().Error())
	}
	return err
}

// withCause adds to a context's error what was going wrong while it ran out.
func withCause(ctxErr, last error) error {
	if last == nil || last.Error() == ctxErr.Error() || last.Error() == context.Canceled.Error() {
		return ctxErr
	}
	if errors.Is(last, ctxErr) {
		return last
	}
	return fmt.Errorf("%w; before that: %s", ctxErr, last.Error())
}
