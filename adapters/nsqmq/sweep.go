package nsqmq

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// A reply to a client that has gone creates its topic again, and nsqd removes
// an ephemeral topic only when its last channel leaves. A responder cannot tell
// a late reply from a timely one, so it sweeps each reply topic that has fallen
// idle: it subscribes and leaves, which does nothing to a client that is there.

const (
	sweepAfter   = 3 * time.Second
	abandonAfter = 10 * time.Minute // of an nsqd being out of reach
)

// A replyLog holds when each reply topic that is still to be swept was last used.
type replyLog struct {
	mu   sync.Mutex
	used map[route]time.Time
}

// note records a reply, and reports whether its route is new to the log. Topics
// that plain clients chose are theirs to look after.
func (l *replyLog) note(r route) bool {
	if !strings.HasPrefix(r.topic, inboxPrefix) || !strings.HasSuffix(r.topic, ephemeral) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used == nil {
		l.used = map[route]time.Time{}
	}
	before := len(l.used)
	l.used[r] = time.Now()
	return len(l.used) > before
}

// idle returns the routes last used at least d ago, and whether any is logged.
func (l *replyLog) idle(d time.Duration) (idle map[route]time.Time, logged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	idle = map[route]time.Time{}
	for r, used := range l.used {
		if time.Since(used) >= d {
			idle[r] = used
		}
	}
	return idle, len(l.used) > 0
}

// forget removes r, unless it has been used again.
func (l *replyLog) forget(r route, used time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used[r].Equal(used) {
		delete(l.used, r)
	}
}

// keepSweeping sweeps until ctx ends, and sleeps on noted while the log is empty.
func (c *conn) keepSweeping(ctx context.Context, noted wakeup.Signal) {
	for backoff.Sleep(ctx, sweepAfter/3) {
		if !c.sweep(ctx, sweepAfter) {
			select {
			case <-noted:
			case <-ctx.Done():
			}
		}
	}
}

// sweep visits the reply topics that have been idle for d, and reports whether
// the log held any topic at all.
func (c *conn) sweep(ctx context.Context, d time.Duration) bool {
	idle, logged := c.replied.idle(d)
	nodes := c.upNodes()
	for r, used := range idle {
		done := time.Since(used) > abandonAfter
		if slices.ContainsFunc(nodes, func(n *node) bool { return n.addr == r.addr }) {
			err := c.visit(ctx, r.addr, source{topic: r.topic, channel: sinkChannel})
			if adapters.Permanent(err) {
				c.warn(r.topic, err)
			}
			done = done || err == nil || adapters.Permanent(err)
		}
		if done {
			c.replied.forget(r, used)
		}
	}
	return logged
}
