package nsqmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// straggle is how long one slow server may hold up a bind that others can serve.
const straggle = 2 * time.Second

// A node is one nsqd of a session.
type node struct {
	addr      string
	watch     atomic.Pointer[pipeline] // nil while it is down; written under conn.mu
	limits    atomic.Pointer[limits]
	requested atomic.Bool // requests were sent through it, so replies come through it
	pinging   chan struct{}
	redial    wakeup.Signal

	// Guarded by conn.mu.
	listed  bool      // it is configured, or nsqlookupd last named it
	dialing time.Time // when the attempt under way began
	err     error     // why it is down
}

func (n *node) up() bool { return n.watch.Load() != nil }

// announce wakes whoever waits for a change. The caller holds c.mu.
func (c *conn) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// snapshot returns the nodes, and a channel that is closed at the next change.
func (c *conn) snapshot() ([]*node, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes), c.changed
}

func (c *conn) upNodes() []*node {
	nodes, _ := c.snapshot()
	return slices.DeleteFunc(nodes, func(n *node) bool { return !n.up() })
}

// admit makes addrs the members. One that is no longer among them stays until
// it is down, since it may only have lost touch with nsqlookupd.
func (c *conn) admit(addrs []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.listed = slices.Contains(addrs, n.addr)
	}
	for _, addr := range addrs {
		if c.life.Err() != nil || slices.ContainsFunc(c.nodes, func(n *node) bool { return n.addr == addr }) {
			continue
		}
		n := &node{addr: addr, listed: true, dialing: time.Now(), pinging: make(chan struct{}, 1), redial: wakeup.NewSignal()}
		c.nodes = append(c.nodes, n)
		c.wg.Go(func() { c.keep(n) })
		c.announce()
	}
}

// demote makes n the last that publishers try.
func (c *conn) demote(n *node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.nodes, n); i >= 0 {
		c.nodes = append(slices.Delete(c.nodes, i, i+1), n)
	}
}

// keep watches n, and dials it again for as long as it is a member.
func (c *conn) keep(n *node) {
	for failures := 1; ; failures++ {
		watch, err := c.reach(n)
		if err == nil {
			failures = 1
			c.markUp(n, watch)
			watch.read(nil)
			err = watch.err
		}
		if !c.markDown(n, err) || c.await(c.life, n.redial, backoff.Delay(failures)) != nil {
			return
		}
		c.mu.Lock()
		n.dialing = time.Now()
		c.mu.Unlock()
	}
}

func (c *conn) reach(n *node) (*pipeline, error) {
	l, err := c.dial(c.life, n.addr, source{})
	if err != nil {
		return nil, err
	}
	if err := l.call(c.life, c.probe); err != nil {
		l.close(err)
		return nil, err
	}
	return newPipeline(l), nil
}

func (c *conn) markUp(n *node, watch *pipeline) {
	c.rememberTerms(n.addr, watch.terms)
	n.limits.Store(&limits{message: c.MaxMsgSize, body: c.MaxBodySize, delay: defaultMaxDelay})
	c.mu.Lock()
	defer c.mu.Unlock()
	n.watch.Store(watch)
	n.dialing, n.err = time.Time{}, nil
	c.announce()
}

// markDown ends the session if n was the last node up, and reports whether n is
// still a member.
func (c *conn) markDown(n *node, err error) bool {
	c.mu.Lock()
	wasUp, listed := n.watch.Swap(nil) != nil, n.listed
	n.dialing, n.err = time.Time{}, err
	if !listed {
		c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n })
	}
	if wasUp && !slices.ContainsFunc(c.nodes, (*node).up) {
		c.end(err)
	}
	c.announce()
	c.mu.Unlock()

	if !listed {
		c.forgetTerms(n.addr)
	}
	if wasUp {
		c.warn("", fmt.Errorf("carrying on with the other nsqds: %w", err))
	}
	return listed
}

// warnOfDown warns of each node that is not up.
func (c *conn) warnOfDown(consequence string) {
	nodes, _ := c.snapshot()
	for _, n := range nodes {
		c.mu.Lock()
		err := n.err
		c.mu.Unlock()
		if !n.up() {
			c.warn("", fmt.Errorf("nsqd %s %s: %w", n.addr, consequence, cmp.Or(err, context.DeadlineExceeded)))
		}
	}
}

// hurry has every node that is down dialled now.
func (c *conn) hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		if !n.up() && n.dialing.IsZero() {
			n.dialing = time.Now()
			n.redial.Raise()
		}
	}
}

// awaitDials waits for the attempts under way, though not for long once some
// node is up. It fails if each node has failed and none is up.
func (c *conn) awaitDials(ctx context.Context) error {
	failed := map[*node]error{}
	for {
		var up, pending bool
		var wait time.Duration
		var errs []error
		c.mu.Lock()
		for _, n := range c.nodes {
			switch {
			case n.up():
				up = true
			case n.dialing.IsZero() || failed[n] != nil:
				failed[n], errs = n.err, append(errs, n.err)
			default:
				pending, wait = true, max(wait, straggle-time.Since(n.dialing))
			}
		}
		changed := c.changed
		c.mu.Unlock()

		switch {
		case up && wait <= 0:
			return context.Cause(c.life)
		case !up && !pending:
			return cmp.Or(mostHopeful(errs), errNoNSQD)
		case !up:
			wait = c.silence()
		}
		if err := c.await(ctx, changed, wait); err != nil {
			return err
		}
	}
}

// awaitUp waits until n is up, and reports false if it never will be.
func (c *conn) awaitUp(ctx context.Context, n *node) bool {
	for {
		nodes, changed := c.snapshot()
		if n.up() {
			return true
		}
		if !slices.Contains(nodes, n) || c.await(ctx, changed, time.Hour) != nil {
			return false
		}
	}
}
