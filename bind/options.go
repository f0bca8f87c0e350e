package bind

import (
	"errors"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// A RecvOption adjusts [Recv] or [RecvChan].
type RecvOption interface {
	setter
	forRecv()
}

// A SendOption adjusts [Send] or [SendChan].
type SendOption interface {
	setter
	forSend()
}

// A ClientOption adjusts [Client].
type ClientOption interface {
	setter
	forClient()
}

// A ServeOption adjusts [Serve].
type ServeOption interface {
	setter
	forServe()
}

// A HoldOption adjusts any binding that holds messages.
type HoldOption interface {
	RecvOption
	ServeOption
}

// An Option adjusts any binding.
type Option interface {
	HoldOption
	SendOption
	ClientOption
}

type setter interface{ set(*settings) error }

// An option could be of every kind. The type that its constructor returns says
// which it is.
type option func(*settings) error

func (o option) set(s *settings) error { return o(s) }
func (option) forRecv()                {}
func (option) forSend()                {}
func (option) forClient()              {}
func (option) forServe()               {}

const (
	defaultInFlight = 4096
	defaultCalls    = 8192
	mostInFlight    = 1 << 20
	defaultMaxHold  = 10 * time.Minute
	defaultTimeout  = 30 * time.Second
)

// settings are zero where they depend on the broker and no option set them.
type settings struct {
	schedule    Schedule
	maxInFlight int
	maxHold     time.Duration
	timeout     time.Duration
	replyOrder  bool
}

func apply[O setter](opts []O) (settings, error) {
	s := settings{schedule: Delays(4*time.Second, 20*time.Second, 100*time.Second), timeout: defaultTimeout}
	var errs []error
	for _, opt := range opts {
		errs = append(errs, opt.set(&s))
	}
	return s, errors.Join(errs...)
}

// fit fills in the limits on receiving, or refuses those that the broker cannot keep.
func (s *settings) fit(traits adapters.Traits) error {
	if s.maxInFlight == 0 {
		s.maxInFlight = defaultInFlight
	}
	s.maxInFlight = engine.Limit(s.maxInFlight, traits.MaxWindow)
	if s.maxHold == 0 {
		// A quarter of the broker's limit is left for waiting to be read.
		s.maxHold = engine.Limit(defaultMaxHold, traits.MaxHold/4*3)
	}
	if traits.MaxHold > 0 && s.maxHold > traits.MaxHold {
		return senseless("WithMaxHold(%v): the broker takes a message back after %v; lower it, or raise the limit there and in the adapter's Config",
			s.maxHold, traits.MaxHold)
	}
	return nil
}

// WithRetry sets how long a message waits after each failed attempt. The default
// is 4 s, 20 s and 100 s, and then the failure queue.
func WithRetry(schedule Schedule) RecvOption {
	return option(func(s *settings) error {
		if s.schedule = schedule; schedule == nil {
			return senseless("WithRetry(nil); for no retries, use Delays()")
		}
		return nil
	})
}

// WithMaxInFlight sets the most messages that a receiver or responder has
// unsettled (4,096, or the broker's limit if that is lower), that a sender has
// unconfirmed (4,096; on core NATS, 16,384), or that a client has unanswered
// (8,192). It is a ceiling: prefetch follows the reader's pace below it.
func WithMaxInFlight(n int) Option {
	return option(func(s *settings) error {
		if s.maxInFlight = n; n < 1 || n > mostInFlight {
			return senseless("WithMaxInFlight(%d); want 1 to %d", n, mostInFlight)
		}
		return nil
	})
}

// WithMaxHold sets how long the program may hold a message; the default is ten
// minutes. Then its context ends and it is retried, or a request fails. A warning
// comes after a twentieth of that time.
func WithMaxHold(d time.Duration) HoldOption {
	return option(func(s *settings) error {
		if s.maxHold = d; d < time.Millisecond {
			return senseless("WithMaxHold(%v); want a millisecond or more, as in 30*time.Second", d)
		}
		return nil
	})
}

// WithTimeout sets how long a call waits for its reply, unless its context's
// deadline is sooner. The default is 30 s.
func WithTimeout(d time.Duration) ClientOption {
	return option(func(s *settings) error {
		if s.timeout = d; d < time.Millisecond {
			return senseless("WithTimeout(%v); want a millisecond or more, as in 30*time.Second", d)
		}
		return nil
	})
}

// WithReplyOrder has Requester.Futures yield each call once it is resolved,
// rather than once it is made, so that a slow reply holds up no other.
func WithReplyOrder() ClientOption {
	return option(func(s *settings) error {
		s.replyOrder = true
		return nil
	})
}
