package membroker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// MaxMessage is the largest body that the broker takes.
const MaxMessage = 64 << 20

type publisher struct {
	conn    *conn
	to      adapters.Address
	targets []*queue // of the name last routed
}

func (c *conn) Publisher(ctx context.Context, a adapters.Address) (adapters.Publisher, error) {
	if err := c.enter(ctx, 2); err != nil {
		return nil, err
	}
	defer c.broker.mu.Unlock()
	if a.Kind == adapters.Queue || a.Group != "" {
		c.broker.declare(a)
	}
	return &publisher{conn: c, to: a}, nil
}

func (p *publisher) Publish(ctx context.Context, batch []adapters.Message) func(context.Context) error {
	if err := p.publish(ctx, batch, pack(batch)); err != nil {
		return func(context.Context) error { return err }
	}
	return nil
}

// pack copies a batch, in two allocations for all that are plain messages.
func pack(batch []adapters.Message) []item {
	size := 0
	for i := range batch {
		if m := &batch[i]; len(m.Body) > MaxMessage {
			m.Err = fmt.Errorf("%w: %d bytes, and the limit is %d", adapters.ErrTooLarge, len(m.Body), MaxMessage)
		} else {
			size += len(m.Body)
		}
	}
	items, bodies := make([]item, len(batch)), make([]byte, 0, size)
	for i := range batch {
		m, it := &batch[i], &items[i]
		if m.Err != nil {
			continue
		}
		start := len(bodies)
		bodies = append(bodies, m.Body...)
		it.name, it.id, it.header, it.body = m.Name, m.ID, maps.Clone(m.Header), slices.Clip(bodies[start:])
		if m.ReplyTo != "" || m.CorrelationID != "" {
			it.request = &request{replyTo: m.ReplyTo, correlationID: m.CorrelationID}
			if m.Timeout != 0 {
				it.request.deadline = time.Now().Add(m.Timeout)
			}
		}
	}
	return items
}

func (p *publisher) publish(ctx context.Context, batch []adapters.Message, items []item) error {
	if err := p.conn.enter(ctx, 2); err != nil {
		return err
	}
	for i := range batch {
		m := &batch[i]
		if i == 0 || m.Name != batch[i-1].Name {
			p.nudge()
			if err := p.aim(ctx, m.Name); err != nil {
				return err
			}
		}
		switch {
		case m.Err != nil:
		case len(p.targets) > 0:
			for _, q := range p.targets[1:] {
				clone := items[i]
				q.add(&clone, m.Delay)
			}
			p.targets[0].add(&items[i], m.Delay)
			if p.to.Kind == adapters.Queue {
				m.Position = items[i].seq
			}
		case m.ReplyTo != "":
			m.Err = adapters.ErrNoResponders
		}
	}
	p.nudge()
	p.conn.broker.mu.Unlock()
	return nil
}

// nudge wakes the subscribers of the targets, and forgets those.
func (p *publisher) nudge() {
	for _, q := range p.targets {
		q.nudge()
	}
	clear(p.targets)
	p.targets = p.targets[:0]
}

// aim finds the targets for a name, and waits until all have room.
func (p *publisher) aim(ctx context.Context, concrete string) error {
	c := p.conn
	full := func() bool {
		p.targets = c.broker.route(p.targets[:0], p.to, concrete)
		return slices.ContainsFunc(p.targets, func(q *queue) bool { return q.bytes >= c.opts.MaxQueueBytes })
	}
	if !full() {
		return nil
	}
	c.broker.mu.Unlock()
	c.opts.Notify(adapters.Notice{Kind: adapters.Blocked, Name: concrete, Err: adapters.ErrFull})
	c.broker.mu.Lock()
	// Waiting for more than a little room keeps the notices few.
	if err := c.await(ctx, func() bool {
		full()
		return slices.ContainsFunc(p.targets, func(q *queue) bool { return q.bytes > c.opts.MaxQueueBytes/8*7 })
	}); err != nil {
		return err
	}
	c.broker.mu.Unlock()
	c.opts.Notify(adapters.Notice{Kind: adapters.Unblocked, Name: concrete})
	c.broker.mu.Lock()
	full()
	return nil
}

func (*publisher) Close(context.Context) error { return nil }
