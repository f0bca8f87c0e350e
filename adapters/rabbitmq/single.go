package rabbitmq

import (
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
)

// A queue with a single active consumer feeds only one of a window's consumers,
// so its reader gets a message at a time, and none while it holds that. AMQP has
// no way to ask for a queue's arguments. Such a queue shows by keeping messages
// back while the other consumers have room.

const (
	// singlePrefetch is for such a queue when Config.Prefetch is not set.
	singlePrefetch = 256

	// A queue that keeps messages back at singleProbes in a row is taken for one.
	// At stuckProbes the program is told.
	singleProbes  = 3
	stuckProbes   = 10
	probeInterval = 200 * time.Millisecond
)

var errSingleActive = errors.New("the queue seems to have a single active consumer, and sends nothing more while a message is held; " +
	"set rabbitmq.Config.Prefetch, or ?prefetch= in the URL")

// prefetch returns the fixed prefetch for a queue's receivers, or 0 if their
// windows follow their readers.
func (c *Config) prefetch(queue string) int {
	if c.Prefetch == 0 && queue != "" && c.queue(queue).Args[amqp.SingleActiveConsumerArg] == true {
		return singlePrefetch
	}
	return c.Prefetch
}

// A feeding follows which of a subscription's consumers the queue feeds. It is
// guarded by the subscription's mu.
type feeding struct {
	only    *consumer // the one that has had every delivery so far
	known   bool      // there is nothing more to find out
	probe   *time.Timer
	probing bool // probe is running
	strikes int
}

func (f *feeding) fed(c *consumer) {
	if f.only != nil && f.only != c {
		f.known = true
	}
	if f.only = c; !f.known {
		f.planProbe()
	}
}

func (f *feeding) planProbe() {
	if !f.probing {
		f.probing = true
		f.probe.Reset(probeInterval)
	}
}

// probe looks for messages that the queue keeps back. It runs in the channel's turn.
func (s *subscription) probe() error {
	f := &s.feeding
	s.mu.Lock()
	f.probing = false
	over := f.known || s.fixed
	s.mu.Unlock()
	if over {
		return nil
	}
	q, err := s.ch.control.QueueDeclarePassive(s.queue, false, false, false, false, nil)
	if err != nil {
		return err
	}

	s.mu.Lock()
	ours := len(s.consumers)
	if f.strikes++; f.known || q.Messages == 0 || ours < 2 {
		f.strikes = 0
	}
	strikes := f.strikes
	if strikes < stuckProbes && (strikes > 0 || len(s.ledger.entries) > 0) {
		f.planProbe()
	}
	s.mu.Unlock()

	switch {
	case strikes >= singleProbes && q.Consumers == ours: // nobody else waits; a quorum queue counts only the active one
		return s.unify()
	case strikes == stuckProbes:
		s.ch.conn.notify(adapters.Notice{Kind: adapters.Warning, Name: s.queue, Err: errSingleActive})
	}
	return nil
}

// mayUnify reports whether the queue has a single active consumer, and outcomes
// ack all that it can have sent. If another receiver became active at any other
// time, it would overtake what our reader holds.
func (s *subscription) mayUnify(outcomes []adapters.Outcome) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.feeding
	return f.strikes >= singleProbes && !f.known && !s.fixed &&
		f.only != nil && f.only.unsettled == f.only.prefetch && len(outcomes) == len(s.ledger.entries) && onlyAcks(outcomes)
}

// unify puts one consumer in the place of all, for good. The oldest goes last, so
// that none of the rest becomes active meanwhile. It runs in the channel's turn.
func (s *subscription) unify() error {
	s.mu.Lock()
	done, old := s.fixed, slices.Clone(s.consumers)
	s.fixed, s.feeding.known = true, true
	s.mu.Unlock()
	if done {
		return nil
	}
	if err := s.consume(singlePrefetch); err != nil {
		return err
	}
	if err := s.cancel(old); err != nil {
		return err
	}
	// On RabbitMQ 3 a classic queue feeds its newly active consumer only when
	// something else stirs it, as one more consumer does.
	if err := s.consume(1); err != nil {
		return err
	}
	s.mu.Lock()
	extra := slices.Clone(s.consumers[1:])
	s.mu.Unlock()
	return s.cancel(extra)
}
