// Package pool keeps a few shared connections alive.
//
// Connections are shared, not lent: [Pool.Get] never waits for a free one, only
// for a live one. A pool dials when it is asked for a connection, one attempt at
// a time however many callers wait, with a jittered pause of up to two seconds
// between failures.
package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chanmq/chanmq/internal/backoff"
)

// ErrClosed is returned by a pool that was closed.
var ErrClosed = errors.New("pool: closed")

const (
	dialTimeout  = 10 * time.Second
	closeTimeout = 10 * time.Second

	// spareTimeout is how long Get waits for another connection while it could
	// share a live one.
	spareTimeout = time.Second

	// A connection that is lost sooner than this is followed by a pause.
	shortLife = 100 * time.Millisecond
)

// Config says how to make, watch and close a connection of type C.
type Config[C any] struct {
	// Dial makes a connection, within the ten seconds that ctx allows.
	Dial func(ctx context.Context) (C, error)

	// Close frees a connection, once. It should give up being polite when ctx
	// ends; for a lost or discarded connection, ctx has ended already.
	Close func(ctx context.Context, conn C) error

	// Watch blocks until the connection is lost or ctx ends, and returns the
	// cause. Without it, a connection lives until it is discarded.
	Watch func(ctx context.Context, conn C) error

	// Permanent picks out the errors of Dial, such as a wrong password, that
	// fail Get at once. All others are outages, and are waited out.
	Permanent func(error) bool

	// Size is the most connections in use for new callers. The default is 1.
	Size int
}

// A Pool is safe for concurrent use. It runs one goroutine for each connection
// and one while dialling, and Close waits for them.
type Pool[C any] struct {
	cfg Config[C]

	open     context.Context // ends when the pool is closed
	shut     context.CancelFunc
	polite   context.Context // ends when closing must use force
	force    context.CancelFunc
	routines sync.WaitGroup

	mu       sync.Mutex
	members  []*member[C]
	dialling *attempt
	failures int  // dials in a row
	flapped  bool // the last connection to be lost had hardly lived
	closeErr error
}

type attempt struct {
	done chan struct{}
	err  error
}

// New returns an empty pool. It does not dial.
func New[C any](cfg Config[C]) (*Pool[C], error) {
	switch {
	case cfg.Dial == nil || cfg.Close == nil:
		return nil, errors.New("pool: Config needs both Dial and Close")
	case cfg.Size < 0:
		return nil, fmt.Errorf("pool: Config.Size is %d; want 1 or more", cfg.Size)
	}
	cfg.Size = max(cfg.Size, 1)
	p := &Pool[C]{cfg: cfg}
	p.open, p.shut = context.WithCancel(context.Background())    //nolint:gosec // Shutdown calls it
	p.polite, p.force = context.WithCancel(context.Background()) //nolint:gosec // and this
	return p, nil
}

// Get returns the least used connection, dialling another while all are in use
// and Size allows. With none live it dials until one is, ctx ends or an error is
// permanent. Give the handle back with [Pool.Put].
func (p *Pool[C]) Get(ctx context.Context) (*Handle[C], error) {
	return p.get(ctx, p.cfg.Permanent)
}

// TryGet is like Get, but does not wait out an outage: with no connection live,
// it returns the error of the next dial.
func (p *Pool[C]) TryGet(ctx context.Context) (*Handle[C], error) {
	return p.get(ctx, func(error) bool { return true })
}

func (p *Pool[C]) get(ctx context.Context, giveUp func(error) bool) (*Handle[C], error) {
	var lastErr error
	for share := false; ctx.Err() == nil; {
		h, dial, live, err := p.pick(share)
		if dial == nil {
			return h, err
		}
		var spare <-chan time.Time
		if live {
			spare = time.After(spareTimeout)
		}
		select {
		case <-ctx.Done():
		case <-spare:
			share = true
		case <-dial.done:
			if dial.err == nil || p.open.Err() != nil {
				continue
			}
			if !live && giveUp != nil && giveUp(dial.err) {
				return nil, dial.err
			}
			share, lastErr = live, dial.err
		}
	}
	if lastErr != nil {
		return nil, fmt.Errorf("%w; the last dial failed: %w", context.Cause(ctx), lastErr)
	}
	return nil, context.Cause(ctx)
}

// pick returns a handle, or else a dial to wait for and whether there is a live
// connection to fall back on.
func (p *Pool[C]) pick(share bool) (h *Handle[C], dial *attempt, live bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Err() != nil {
		return nil, nil, false, ErrClosed
	}
	if len(p.members) == 0 {
		return nil, p.dial(), false, nil
	}
	best := slices.MinFunc(p.members, func(a, b *member[C]) int { return a.users - b.users })
	if best.users > 0 && len(p.members) < p.cfg.Size && !share {
		if dial := p.dial(); p.failures == 0 {
			return nil, dial, true, nil
		}
	}
	best.users++
	return &Handle[C]{Conn: best.conn, member: best}, nil, true, nil
}

// dial returns the attempt under way, starting one if need be.
func (p *Pool[C]) dial() *attempt {
	if p.dialling != nil {
		return p.dialling
	}
	a, failures := &attempt{done: make(chan struct{})}, p.failures
	if p.flapped {
		failures++
	}
	p.dialling, p.flapped = a, false
	p.routines.Go(func() {
		defer close(a.done)
		var conn C
		if failures == 0 || backoff.Sleep(p.open, backoff.Delay(failures)) {
			ctx, cancel := context.WithTimeout(p.open, dialTimeout)
			conn, a.err = p.cfg.Dial(ctx)
			cancel()
		} else {
			a.err = ErrClosed
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dialling = nil
		p.failures++
		if a.err == nil {
			p.failures = 0
			p.adopt(conn)
		}
	})
	return a
}

// Put gives a handle back. A second Put does nothing.
func (p *Pool[C]) Put(h *Handle[C]) {
	if h == nil || h.returned.Swap(true) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m := h.member
	if m.users--; m.users == 0 && !slices.Contains(p.members, m) {
		m.end(ErrClosed)
	}
}

// Avail returns how many live connections Get can choose from.
func (p *Pool[C]) Avail() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.members)
}

// Empty closes the idle connections now, and the others as their handles come
// back. The pool stays open, and Get dials new ones.
func (p *Pool[C]) Empty() {
	p.mu.Lock()
	var idle []*member[C]
	for _, m := range p.members {
		if m.users == 0 {
			idle = append(idle, m)
			m.end(ErrClosed)
		}
	}
	p.members = nil
	p.mu.Unlock()
	for _, m := range idle {
		<-m.closed
	}
}

// Close is Shutdown with a limit of ten seconds.
func (p *Pool[C]) Close() error {
	return p.Shutdown(context.Background())
}

// Shutdown closes every connection, in use or not, by force once ctx ends or ten
// seconds pass, and waits for the pool's goroutines. It returns what went wrong
// in closing live connections.
func (p *Pool[C]) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.force)()
	p.mu.Lock()
	p.shut()
	p.members = nil
	p.mu.Unlock()
	p.routines.Wait()
	p.force()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closeErr
}
