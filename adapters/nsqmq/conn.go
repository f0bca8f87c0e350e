package nsqmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/socket"
)

// A conn is a session with a set of nsqds, and lasts while any of them is up.
// Its own links only watch them. Every publisher, subscription and browser has
// others, because nsqd closes a link at the first command that it refuses.
type conn struct {
	*connector
	notify  func(adapters.Notice)
	sockets socket.Set
	probe   []byte // a command that is answered and changes nothing

	life context.Context // ends with the session
	end  context.CancelCauseFunc
	wg   sync.WaitGroup

	mu      sync.Mutex
	nodes   []*node       // in the order that publishers try them
	changed chan struct{} // closed and replaced when nodes, or any one's state, changes
}

func newConn(c *connector, notify func(adapters.Notice)) *conn {
	s := &conn{connector: c, notify: notify, changed: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	// IDENTIFY may be repeated until a link subscribes. NOP comes first because
	// it is refused where TLS is required, and IDENTIFY is not.
	identify, _ := nsq.Identify(c.introduction()) // strings always encode
	s.probe = slices.Concat(nop, wire(identify))
	return s
}

func (c *conn) start(ctx context.Context) error {
	addrs, err := c.members(ctx)
	if len(addrs) == 0 {
		return err
	}
	c.admit(addrs)
	if err := c.awaitDials(ctx); err != nil {
		return err
	}
	if len(c.Lookupds) > 0 {
		c.wg.Go(c.discover)
	}
	c.warnOfDown("is unreachable; carrying on with the other nsqds")
	return nil
}

// discover follows nsqlookupd's list for as long as the session lasts.
func (c *conn) discover() {
	failing := false
	for backoff.Sleep(c.life, c.LookupInterval) {
		addrs, err := c.members(c.life)
		if err != nil && !failing {
			c.warn("", fmt.Errorf("carrying on with the nsqds already known: %w", err))
		}
		failing = err != nil
		c.admit(addrs)
	}
}

// refresh makes sure that an nsqd that has just joined or come back is known to
// be up, so that what is bound next does not miss it.
func (c *conn) refresh(ctx context.Context) error {
	if len(c.Lookupds) > 0 {
		brief, cancel := context.WithTimeout(ctx, straggle)
		addrs, _ := c.members(brief) // discover reports failures
		cancel()
		c.admit(addrs)
	}
	c.hurry()
	return c.awaitDials(ctx)
}

func (c *conn) warn(name string, err error) {
	if c.life.Err() == nil {
		c.notify(adapters.Notice{Kind: adapters.Warning, Name: name, Err: err})
	}
}

func (c *conn) Ping(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	nodes := c.upNodes()
	results := make(chan error, len(nodes))
	for _, n := range nodes {
		wg.Go(func() { results <- c.ping(ctx, n) })
	}
	err := cmp.Or(context.Cause(c.life), errNoNSQD)
	for range nodes {
		if err = <-results; err == nil {
			break
		}
	}
	return err
}

func (c *conn) ping(ctx context.Context, n *node) error {
	select {
	case n.pinging <- struct{}{}:
		defer func() { <-n.pinging }()
	case <-ctx.Done():
		return ctx.Err()
	}
	watch := n.watch.Load()
	if watch == nil {
		return errNoNSQD
	}
	return watch.roundTrip(ctx, c.probe)
}

func (c *conn) Watch(ctx context.Context) error {
	select {
	case <-c.life.Done():
		return context.Cause(c.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close has nothing to wait for: whatever is owed to nsqd is a publisher's or a
// subscription's to finish.
func (c *conn) Close(context.Context) error {
	c.mu.Lock() // so that admit starts nothing from here on
	c.end(errClosed)
	c.mu.Unlock()
	c.sockets.Cut()
	c.wg.Wait()
	return nil
}

// await waits until changed is closed, d has passed or the session has ended.
func (c *conn) await(ctx context.Context, changed <-chan struct{}, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C:
	case <-c.life.Done():
		return context.Cause(c.life)
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
