package chanmqtest

import (
	"time"

	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/engine"
)

// An Outcome is a way to settle a message.
type Outcome string

// The outcomes. AckAfter ends as Acked or Retried, once its future resolves.
const (
	Unsettled Outcome = "unsettled"
	Acked     Outcome = "acked"
	Retried   Outcome = "retried"
	Rejected  Outcome = "rejected"
	Postponed Outcome = "postponed"
)

// A Settlement records how a message from [NewMsg] was settled. It is safe for concurrent use.
type Settlement struct {
	done    chan struct{}
	verdict engine.Verdict
}

// NewMsg returns a first attempt that comes from no broker, for testing a handler alone. Set its other fields as the
// test needs. As with any message, the first settlement wins and ends its context.
func NewMsg[T any](v T) (*bind.Msg[T], *Settlement) {
	m, s := &bind.Msg[T]{Value: v, Attempt: 1}, &Settlement{done: make(chan struct{})}
	engine.Record(m, func(v engine.Verdict) {
		s.verdict = v
		close(s.done)
	})
	return m, s
}

// Done is closed once the message is settled.
func (s *Settlement) Done() <-chan struct{} { return s.done }

// Outcome says how the message has been settled so far.
func (s *Settlement) Outcome() Outcome {
	switch s.read().Action {
	case engine.Ack:
		return Acked
	case engine.Retry:
		return Retried
	case engine.Reject:
		return Rejected
	case engine.Postpone:
		return Postponed
	default:
		return Unsettled
	}
}

// Cause is the error given to Retry or Reject.
func (s *Settlement) Cause() error { return s.read().Cause }

// Delay is the time given to Postpone.
func (s *Settlement) Delay() time.Duration { return s.read().Delay }

func (s *Settlement) read() engine.Verdict {
	select {
	case <-s.done:
		return s.verdict
	default:
		return engine.Verdict{}
	}
}
