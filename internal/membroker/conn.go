package membroker

import (
	"context"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
)

// Options describe a connection.
type Options struct {
	MaxQueueBytes int  // a queue that holds this much makes its publishers wait
	Direct        bool // no fault but a stop affects it
	Notify        func(adapters.Notice)
}

type conn struct {
	broker *Broker
	opts   Options
	subs   map[*subscription]struct{}
	err    error
	ended  chan struct{}
}

// Dial makes a connection.
func (b *Broker) Dial(ctx context.Context, opts Options) (adapters.Conn, error) {
	c := &conn{broker: b, opts: opts, subs: map[*subscription]struct{}{}, ended: make(chan struct{})}
	if err := c.enter(ctx, 2); err != nil {
		return nil, err
	}
	defer b.mu.Unlock()
	if b.stopped {
		return nil, errStopped
	}
	b.conns[c] = struct{}{}
	return c, nil
}

func (c *conn) held() bool { return c.broker.frozen && !c.opts.Direct }

// enter makes some trips over the link, and then locks the broker, unless it fails.
func (c *conn) enter(ctx context.Context, trips int) error {
	b := c.broker
	if d := time.Duration(b.latency.Load() * int64(trips)); d > 0 && !c.opts.Direct && !backoff.Sleep(ctx, d) {
		return ctx.Err()
	}
	b.mu.Lock()
	return c.await(ctx, c.held)
}

// await is called with the broker locked. It unlocks it only while blocked is
// true, and if it fails.
func (c *conn) await(ctx context.Context, blocked func() bool) error {
	b := c.broker
	for c.err == nil && blocked() {
		changed := b.nextChange()
		b.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
		b.mu.Lock()
	}
	if c.err != nil {
		defer b.mu.Unlock()
		return c.err
	}
	return nil
}

func (c *conn) end(cause error) {
	if c.err != nil {
		return
	}
	c.err = cause
	for s := range c.subs {
		s.end()
	}
	delete(c.broker.conns, c)
	c.broker.change()
	close(c.ended)
}

func (c *conn) Ping(ctx context.Context) error {
	if err := c.enter(ctx, 2); err != nil {
		return err
	}
	c.broker.mu.Unlock()
	return nil
}

func (c *conn) Watch(ctx context.Context) error {
	select {
	case <-c.ended:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *conn) Close(context.Context) error {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.end(errClosed)
	return nil
}
