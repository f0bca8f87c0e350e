package pool

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

var errLost = errors.New("pool: connection lost")

// A Handle is one caller's share of a connection.
type Handle[C any] struct {
	// Conn is shared with other handles. The pool closes it.
	Conn C

	member   *member[C]
	returned atomic.Bool
}

// Done is closed when the connection is lost, discarded or closed.
func (h *Handle[C]) Done() <-chan struct{} { return h.member.alive.Done() }

// Err says why Done is closed, and is nil until it is.
func (h *Handle[C]) Err() error { return context.Cause(h.member.alive) }

// Discard closes the connection by force, for everyone who shares it, and gives
// the handle back.
func (h *Handle[C]) Discard(cause error) {
	h.member.lose(cause)
	h.member.pool.Put(h)
}

// A member is a connection and the goroutine that watches and then closes it.
type member[C any] struct {
	pool   *Pool[C]
	conn   C
	alive  context.Context
	end    context.CancelCauseFunc // with ErrClosed, closes politely
	closed chan struct{}
	born   time.Time
	users  int // guarded by the pool's mutex
}

// adopt is called with the mutex held.
func (p *Pool[C]) adopt(conn C) {
	m := &member[C]{pool: p, conn: conn, closed: make(chan struct{}), born: time.Now()}
	m.alive, m.end = context.WithCancelCause(context.WithoutCancel(p.open))
	if p.open.Err() == nil {
		p.members = append(p.members, m)
	}
	p.routines.Go(func() {
		defer close(m.closed)
		defer context.AfterFunc(p.open, func() { m.end(ErrClosed) })()
		if p.cfg.Watch != nil {
			m.lose(p.cfg.Watch(m.alive, conn))
		}
		<-m.alive.Done()
		m.close()
	})
}

func (m *member[C]) lose(cause error) {
	if cause == nil {
		cause = errLost
	}
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members = slices.DeleteFunc(p.members, func(other *member[C]) bool { return other == m })
	if m.alive.Err() == nil {
		p.flapped = time.Since(m.born) < shortLife
	}
	m.end(cause)
}

func (m *member[C]) lost() bool { return !errors.Is(context.Cause(m.alive), ErrClosed) }

func (m *member[C]) close() {
	p := m.pool
	if m.lost() {
		_ = p.cfg.Close(m.alive, m.conn) // it is broken already
		return
	}
	ctx, cancel := context.WithTimeout(p.polite, closeTimeout)
	defer cancel()
	err := p.cfg.Close(ctx, m.conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Err() != nil {
		p.closeErr = errors.Join(p.closeErr, err)
	}
}
