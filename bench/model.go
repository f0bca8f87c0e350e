package main

import (
	"time"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

// A system is a broker, with its hand-tuned client.
type system struct {
	scheme, title string
	dial          hand.Dialer
}

var (
	memory    = &system{"mem", "memory", hand.Memory}
	coreNATS  = &system{"nats", "core NATS", hand.NATS}
	jetStream = &system{"jetstream", "JetStream", hand.JetStream}
	nsq       = &system{"nsq", "NSQ", hand.NSQ}
	rabbitMQ  = &system{"amqp", "RabbitMQ", hand.RabbitMQ}
	httpSQS   = &system{"httpsqs", "HTTPSQS", hand.HTTPSQS}

	systems = []*system{memory, coreNATS, jetStream, nsq, rabbitMQ, httpSQS}
)

// stores reports whether the broker has queues. Core NATS gets topics instead.
func (s *system) stores() bool { return s != coreNATS }

// A table is a part of a section of the output.
type table struct {
	section, title, about string

	rounds     int
	share      float64 // of -time that a run takes
	matches    func(*config, *system) []match
	columns    []column
	perSystem  bool // a table for each broker
	brokerless bool // runs once, whichever brokers are selected
	condensed  bool // baselines get no rows of their own
}

// A match is one case: contenders that do the same work.
type match struct {
	name       string
	contenders []contender

	size    int           // of a value in bytes, if it is large
	counted bool          // sized by a count that pilot runs find, not by the clock
	count   int           // sized by this count
	backlog bool          // everything is sent before anything is received
	pause   time.Duration // between lone messages
	many    bool          // has many bindings, which are slow to make and to warm up
	slow    bool          // over a link with a delay
}

// A role says what a contender stands for. A ratio is to the fastest of a role.
type role string

const (
	rolePeer      role = "peer"
	rolePeerCodec role = "peer with our codec"
	roleHand      role = "tuned by hand"
)

type contender struct {
	name string
	run  func(*trial.T)
	role role

	versus role
	target float64 // the ratio that it must reach, or 0
	times  int     // multiplies the count, if not 0
}

// plan says how to run a match for a share of the time that -time gives.
func (m match) plan(unit time.Duration, share float64) trial.Plan {
	// The limits keep core NATS from dropping messages, and nsqd from spilling them to disk.
	const mostAhead, mostBytesAhead = 10_000, 16 << 20
	if m.many && m.count == 0 { // each binding gets few values, and would otherwise be timed while its prefetch grows
		share *= 5
	}
	d := time.Duration(float64(unit) * share)
	plan := trial.Plan{Time: d, Count: m.count, Warm: unit / 20, Pause: m.pause, Limit: 20*time.Second + 20*d}
	if m.many {
		plan.Limit += 100 * time.Second
	}
	if m.slow || m.many {
		plan.Warm *= 4
	}
	if !m.backlog {
		plan.Ahead = min(mostAhead, mostBytesAhead/max(m.size, 1))
	}
	return plan
}
