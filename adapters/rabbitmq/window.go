package rabbitmq

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A consumer's prefetch is fixed when it starts, and cancelling one in full flow
// makes a quorum queue redeliver out of order. So the window grows by adding a
// consumer for the difference; a queue feeds the consumers of one channel in
// order. It shrinks by cancelling the newest, once they are at rest, and what
// those leave unsettled counts against it until it is settled.
//
// The first consumer stays until Stop, or an auto-delete queue would go. Its one
// message can exceed the window, and then Receive holds that back.

const (
	maxPrefetch  = math.MaxUint16
	maxConsumers = 24

	// topUpDelay gathers the room that settled deliveries of cancelled consumers
	// free, so that each does not cost a consumer.
	topUpDelay = 50 * time.Millisecond

	// Consumers are at rest when they are full, or nothing has come for restTime
	// and the queue has nothing for them. They are cancelled regardless after
	// maxRestBytes of arrivals, or maxRestWait beyond what the queue takes to answer,
	// which a cancel would wait for too.
	restTime     = 25 * time.Millisecond
	maxRestWait  = time.Second
	maxRestBytes = 16 << 20
)

func (s *subscription) SetWindow(ctx context.Context, n int) error {
	s.mu.Lock()
	shrink := n < s.window
	s.window = min(n, maxPrefetch)
	s.mu.Unlock()
	s.changed.Raise()
	return s.ch.call(ctx, func() error {
		if shrink {
			if err := s.narrow(); err != nil {
				return err
			}
		}
		return s.widen()
	})
}

func (s *subscription) Stop(ctx context.Context) error {
	return s.ch.call(ctx, func() error {
		s.mu.Lock()
		s.fixed = true
		all := slices.Clone(s.consumers)
		s.mu.Unlock()
		if err := s.cancel(all); err != nil {
			return err
		}
		s.mu.Lock()
		s.stopped = true
		s.mu.Unlock()
		s.flushAcks()
		s.changed.Raise()
		return nil
	})
}

// spare is the window less all that is unsettled or that the broker may still
// send. It needs s.mu.
func (s *subscription) spare() int {
	spare := s.window - len(s.ledger.entries)
	for _, c := range s.consumers {
		spare -= c.prefetch - c.unsettled
	}
	return spare
}

// planTopUp reports whether the spare room is worth a consumer now, and if not
// makes sure that it gets one soon. It needs s.mu.
func (s *subscription) planTopUp() bool {
	spare := s.spare()
	if spare <= 0 || s.fixed {
		return false
	}
	covered := 0
	for _, c := range s.consumers {
		covered += c.prefetch
	}
	if spare >= covered || covered+spare == s.window {
		return true
	}
	if !s.toppingUp {
		s.toppingUp = true
		s.topUp.Reset(topUpDelay)
	}
	return false
}

// The methods below run in the channel's turn.

// widen adds a consumer for the spare room, if there is any.
func (s *subscription) widen() error {
	s.mu.Lock()
	s.toppingUp = false
	wanted := s.spare() > 0 && !s.fixed
	var smallest []*consumer
	if wanted && len(s.consumers) >= maxConsumers {
		smallest = slices.SortedFunc(slices.Values(s.consumers[1:]), func(a, b *consumer) int {
			return cmp.Compare(a.prefetch, b.prefetch)
		})[:maxConsumers/2]
	}
	s.mu.Unlock()
	if !wanted {
		return nil
	}
	if smallest != nil {
		s.flushAcks()
		if err := s.rest(smallest); err != nil {
			return err
		}
	}
	if err := s.cancel(smallest); err != nil {
		return err
	}
	return s.consume(s.spareNow())
}

// narrow cancels consumers until the others cannot overfill the window.
func (s *subscription) narrow() error {
	s.flushAcks()
	s.mu.Lock()
	extra := slices.Clone(s.consumers[min(1, len(s.consumers)):])
	s.mu.Unlock()
	for i := range slices.Backward(extra) {
		if s.spareNow() >= 0 {
			break
		}
		if i == len(extra)-1 {
			if err := s.rest(extra); err != nil {
				return err
			}
		}
		if err := s.cancel(extra[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (s *subscription) spareNow() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spare()
}

// rest waits until no delivery is on its way to the consumers. Its caller is the
// one who settles, so they get no new credit meanwhile.
func (s *subscription) rest(consumers []*consumer) error {
	look := func() (full bool, received int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return !slices.ContainsFunc(consumers, func(c *consumer) bool { return c.unsettled < c.prefetch }), s.received
	}
	full, atStart := look()
	start := time.Now()
	last, lastAt := atStart, start
	for !full && time.Since(start) < maxRestWait && last-atStart < maxRestBytes {
		if asked := time.Now(); asked.Sub(lastAt) >= restTime {
			if behind, err := s.behind(); err != nil || !behind {
				return err
			}
			lastAt = time.Now()
			start = start.Add(lastAt.Sub(asked)) // a node that has stalled needs its time afterwards
		}
		time.Sleep(time.Millisecond)
		var received int
		if full, received = look(); received != last {
			last, lastAt = received, time.Now()
		}
	}
	return nil
}

// behind reports whether a silent queue has yet to feed consumers that have room.
func (s *subscription) behind() (bool, error) {
	s.mu.Lock()
	feedsAll := s.feeding.known
	s.mu.Unlock()
	if !feedsAll { // it may have a single active consumer
		return false, nil
	}
	q, err := s.ch.control.QueueDeclarePassive(s.queue, false, false, false, false, nil)
	return q.Messages > 0 || q.Consumers == 0, err // see countTimeout
}

func (s *subscription) consume(prefetch int) error {
	if err := s.ch.control.Qos(prefetch, 0, false); err != nil {
		return err
	}
	s.mu.Lock()
	s.started++
	c := &consumer{tag: "chanmq-" + strconv.Itoa(s.started), prefetch: prefetch}
	s.consumers = append(s.consumers, c)
	s.mu.Unlock()
	// This priority is the default. Naming it makes a stream refuse us, as it
	// must: it would give every message to each of the consumers.
	_, err := s.ch.control.Consume(s.queue, c.tag, false, false, false, false, amqp.Table{"x-priority": 0})
	return err
}

// cancel ends consumers, the last first.
func (s *subscription) cancel(consumers []*consumer) error {
	for _, c := range slices.Backward(consumers) {
		if err := s.ch.control.Cancel(c.tag, false); err != nil {
			return err
		}
		s.mu.Lock()
		s.consumers = slices.DeleteFunc(s.consumers, func(other *consumer) bool { return other == c })
		if s.feeding.only == c {
			s.feeding.only = nil
		}
		s.mu.Unlock()
	}
	return nil
}
