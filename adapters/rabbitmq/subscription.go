package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
	"github.com/chanmq/chanmq/internal/wakeup"
)

var errCancelled = errors.New("RabbitMQ cancelled the consumer: its queue was deleted, or its node is down")

// A subscription receives from one queue, through the consumers of one channel.
type subscription struct {
	ch       *channel
	address  adapters.Address
	queue    string
	exchange *Exchange // of a topic or a survey
	rescuer  rescuer

	changed wakeup.Signal // wakes Receive
	topUp   *time.Timer   // has Receive widen the consumers to the window
	taken   []*wire.Message

	mu        sync.Mutex
	arrived   []*wire.Message // not yet given to Receive
	ledger    ledger
	settling  settling
	lingering lingering
	feeding   feeding
	consumers []*consumer // oldest first
	started   int         // how many consumers there have been
	received  int         // bytes of bodies so far, and one for each
	window    int
	toppingUp bool // topUp is running
	fixed     bool // no consumer may be added
	stopped   bool // nothing more will arrive
	err       error
}

func (c *conn) Subscribe(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	if err := cmp.Or(c.cfg.checkAddress(a), c.cfg.checkBindable(a)); err != nil {
		return nil, err
	}
	if a.Kind == adapters.Inbox {
		return c.subscribeInbox(ctx, a)
	}
	s := &subscription{address: a, queue: c.cfg.lastingQueue(a), exchange: c.cfg.exchange(a), changed: wakeup.NewSignal()}
	s.topUp, s.feeding.probe = stoppedTimer(), stoppedTimer()
	prefetch := c.cfg.prefetch(s.queue)
	s.feeding.known = s.queue == "" || prefetch > 0
	declare := (*channel).ensureLasting
	if s.queue == "" {
		s.queue, declare = temporaryQueue(a), (*channel).declareTemporary
	}
	s.rescuer = rescuer{conn: c, queue: s.queue}

	handlers := wire.Handlers{Delivered: s.delivered, Cancelled: func() { s.fail(errCancelled) }, Empty: func() {}}
	_, err := c.openChannel(ctx, handlers, func(ch *channel) error {
		if err := declare(ch, a, s.queue); err != nil {
			return err
		}
		s.ch = ch
		return s.consume(max(prefetch, 1)) // now, so that a refusal shows at bind time
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}

func (s *subscription) delivered(d *wire.Message) {
	if d.ReplyTo != "" {
		d.Arrived = time.Now()
	}
	s.mu.Lock()
	owner := s.consumerOf(d)
	s.ledger.add(d.Tag, owner)
	s.feeding.fed(owner)
	s.received += len(d.Body) + 1
	s.arrived = append(s.arrived, d)
	first := len(s.arrived) == 1
	s.mu.Unlock()
	if first {
		s.changed.Raise()
	}
}

// consumerOf needs s.mu.
func (s *subscription) consumerOf(d *wire.Message) *consumer {
	for _, c := range s.consumers {
		if c.tag == string(d.Consumer) {
			return c
		}
	}
	return new(consumer) // it answers a get
}

func (s *subscription) fail(err error) {
	s.mu.Lock()
	s.err = cmp.Or(s.err, err)
	s.mu.Unlock()
	s.changed.Raise()
}

func (s *subscription) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		if err := s.take(len(buf)); err != nil {
			return 0, err
		}
		if len(s.taken) > 0 {
			if n, err := s.handOver(ctx, buf); n > 0 || err != nil {
				return n, err
			}
			continue
		}
		if err := s.wait(ctx); err != nil {
			return 0, err
		}
	}
}

// wait returns when there may be something to take, and runs the timers' work.
func (s *subscription) wait(ctx context.Context) error {
	select {
	case <-s.changed:
		return nil
	case <-s.topUp.C:
		return s.ch.call(ctx, s.widen)
	case <-s.feeding.probe.C:
		return s.ch.call(ctx, s.probe)
	case <-s.ch.lane.Done():
		return s.ch.err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take moves up to n arrivals to s.taken, as far as the window allows.
func (s *subscription) take(n int) error {
	select {
	case <-s.ch.lane.Done():
		return s.ch.err() // the broker has taken back what arrived
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return s.err
	case !s.stopped:
		out := len(s.ledger.entries) - s.ledger.marked - len(s.arrived)
		n = min(n, max(s.window-out, 0))
	case len(s.arrived) == 0:
		return io.EOF
	}
	n = min(n, len(s.arrived))
	s.taken = append(s.taken[:0], s.arrived[:n]...)
	s.arrived = shift(s.arrived, n)
	return nil
}

// handOver translates s.taken into buf, but for the messages that it rescues.
func (s *subscription) handOver(ctx context.Context, buf []adapters.Message) (int, error) {
	defer clear(s.taken)
	rest, replaced := s.rescuer.rescue(ctx, s.taken)
	if len(replaced) > 0 {
		if err := s.Settle(ctx, replaced); err != nil {
			return 0, err
		}
	}
	for i, d := range rest {
		m := &buf[i]
		translate(m, d)
		if s.exchange == nil || m.Name == "" {
			m.Name = s.address.Name
		} else {
			m.Name = s.exchange.topicName(m.Name)
		}
		if m.Timeout > 0 && !d.Arrived.IsZero() {
			m.Timeout = cmp.Or(m.Timeout-time.Since(d.Arrived), -1)
		}
		d.Free()
	}
	return len(rest), nil
}

func (s *subscription) Settle(ctx context.Context, outcomes []adapters.Outcome) error {
	if s.mayUnify(outcomes) {
		if err := s.ch.call(ctx, s.unify); err != nil {
			return err
		}
	}
	widen, err := s.settle(outcomes)
	if widen && err == nil {
		return s.ch.call(ctx, s.widen)
	}
	return err
}

// settle writes outcomes, and reports whether the consumers need widening now.
func (s *subscription) settle(outcomes []adapters.Outcome) (widen bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range outcomes {
		switch o.Op {
		case adapters.Ack:
			s.ledger.mark(o.Token.Seq, adapters.Ack)
		case adapters.Release, adapters.Requeue:
			s.ledger.mark(o.Token.Seq, adapters.Release)
		case adapters.Extend:
		}
	}
	now := time.Now()
	s.settling.add(len(outcomes), now)
	if !s.gathers(outcomes, now) {
		err = s.writeOutcomes(0)
	}
	if len(s.arrived) > 0 {
		s.changed.Raise()
	}
	return s.planTopUp(), err
}

func (s *subscription) Lease() time.Duration { return 0 }

func (s *subscription) Close(ctx context.Context) error {
	s.flushAcks()
	s.topUp.Stop()
	s.feeding.probe.Stop()
	s.mu.Lock()
	backlog := s.settling.level(time.Now()) > commitDepth
	s.mu.Unlock()
	if backlog && s.ch.conn.cfg.lastingQueue(s.address) != "" && refusal(s.ch.call(ctx, s.awaitCommit)) != 0 {
		return nil // that closed the channel, after the broker had read the rest
	}
	return s.ch.close(ctx)
}

// awaitCommit lets out the settlements that the channel is keeping back from a
// quorum queue. A get is answered only once the commands before it are
// committed, and any message that it takes goes back with the channel.
func (s *subscription) awaitCommit() error {
	if err := s.ch.lane.Send(s.ch.lane.AppendGet(nil, s.queue)); err != nil {
		return err
	}
	_, err := s.ch.ready(s.queue)
	return err
}
