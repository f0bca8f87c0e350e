package membroker

import (
	"context"
	"io"
	"slices"

	"github.com/chanmq/chanmq/adapters"
)

// A browser walks the items that were waiting when it began.
type browser struct {
	conn  *conn
	queue *queue
	items []*item
	next  int
}

func (c *conn) Browse(ctx context.Context, a adapters.Address) (adapters.Browser, error) {
	if err := c.enter(ctx, 2); err != nil {
		return nil, err
	}
	defer c.broker.mu.Unlock()
	b := &browser{conn: c, queue: c.broker.queues[a]}
	if q := b.queue; q != nil {
		for q.ready.Len() > 0 && q.ready.Front().removed {
			q.ready.Pop()
		}
		b.items = slices.Concat(q.returned.All(), q.delayed.All(), q.ready.All())
	}
	return b, nil
}

func (b *browser) Next(ctx context.Context) (m adapters.Message, err error) {
	if err := b.conn.enter(ctx, 2); err != nil {
		return m, err
	}
	defer b.conn.broker.mu.Unlock()
	for ; b.next < len(b.items); b.next++ {
		if it := b.items[b.next]; !it.removed {
			it.fill(&m)
			m.Token.Seq = uint64(b.next)
			b.next++
			return m, nil
		}
	}
	return m, io.EOF
}

func (b *browser) Remove(ctx context.Context, token adapters.Token) error {
	if err := b.conn.enter(ctx, 2); err != nil {
		return err
	}
	defer b.conn.broker.mu.Unlock()
	it := b.items[token.Seq]
	if it.removed {
		return adapters.ErrGone
	}
	b.queue.drop(it)
	return nil
}

func (*browser) Close(context.Context) error { return nil }
