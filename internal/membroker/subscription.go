package membroker

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/slots"
	"github.com/chanmq/chanmq/internal/wakeup"
)

type subscription struct {
	conn    *conn
	queue   *queue
	wake    wakeup.Signal
	window  int
	stopped bool
	held    slots.Table[*item] // by token
}

func (c *conn) Subscribe(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	if err := c.enter(ctx, 2); err != nil {
		return nil, err
	}
	defer c.broker.mu.Unlock()
	s := &subscription{conn: c, queue: c.broker.declare(a), wake: wakeup.NewSignal()}
	s.queue.subs = append(s.queue.subs, s)
	c.subs[s] = struct{}{}
	return s, nil
}

func (s *subscription) temporary() bool {
	return s.queue.addr.Subscriber != "" || s.queue.addr.Kind == adapters.Inbox
}

func (s *subscription) room() int {
	if s.stopped {
		return 0
	}
	return s.window - s.held.Len()
}

func (s *subscription) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		if err := s.conn.enter(ctx, 0); err != nil {
			return 0, err
		}
		n, stopped, due := s.fill(buf), s.stopped, s.queue.delayed.Next()
		s.conn.broker.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		if stopped {
			return 0, io.EOF
		}
		var ripe <-chan time.Time
		if due != agenda.Never {
			ripe = time.After(due - unixNow())
		}
		select {
		case <-s.wake:
		case <-ripe:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (s *subscription) fill(buf []adapters.Message) (n int) {
	q := s.queue
	q.ripen()
	defer q.nudge()
	// What waits for a temporary subscriber alone is its prefetch, and a stop
	// lets it have that.
	if !s.stopped || !s.temporary() {
		buf = buf[:min(max(s.room(), 0), len(buf))]
	}
	for ; n < len(buf); n++ {
		it := q.take()
		if it == nil {
			break
		}
		it.deliveries++
		it.fill(&buf[n])
		buf[n].Token.Seq = s.held.Add(it)
	}
	return n
}

// update makes a change under the broker's lock, and wakes whom it may concern.
func (s *subscription) update(ctx context.Context, change func()) error {
	if err := s.conn.enter(ctx, 0); err != nil {
		return err
	}
	defer s.conn.broker.mu.Unlock()
	change()
	s.queue.nudge()
	return nil
}

func (s *subscription) SetWindow(ctx context.Context, n int) error {
	return s.update(ctx, func() { s.window = n })
}

func (s *subscription) Stop(ctx context.Context) error {
	return s.update(ctx, func() {
		s.stopped = true
		if s.temporary() {
			s.conn.broker.remove(s.queue)
		}
		s.wake.Raise()
	})
}

func (s *subscription) Settle(ctx context.Context, outcomes []adapters.Outcome) error {
	return s.update(ctx, func() {
		for _, o := range outcomes {
			it := s.held.Get(o.Token.Seq)
			switch o.Op {
			case adapters.Ack:
				s.queue.drop(it)
			case adapters.Release:
				it.deliveries--
				s.queue.putBack(it)
			case adapters.Requeue:
				s.queue.delay(it, o.Delay)
			case adapters.Extend:
				continue
			}
			s.held.Remove(o.Token.Seq)
		}
	})
}

func (*subscription) Lease() time.Duration { return 0 }

func (s *subscription) Close(context.Context) error {
	s.conn.broker.mu.Lock()
	defer s.conn.broker.mu.Unlock()
	s.end()
	return nil
}

func (s *subscription) end() {
	if _, live := s.conn.subs[s]; !live {
		return
	}
	delete(s.conn.subs, s)
	q := s.queue
	q.subs = slices.DeleteFunc(q.subs, func(other *subscription) bool { return other == s })
	for it := range s.held.All() {
		q.putBack(it)
	}
	s.held = slots.Table[*item]{}
	if s.temporary() && !s.stopped {
		q.broker.remove(q)
	}
	q.nudge()
	s.wake.Raise()
}
