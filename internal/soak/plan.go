package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	defaultRate      = 4000 // messages a second
	messagesPerFault = 5000
)

// plan is what a run does, and when. The faults split the messages into equal stretches.
type plan struct {
	length           time.Duration
	messages, faults int
	seed             uint64
	verbose          bool
}

// complete derives whichever of length, messages and faults are zero from the others.
func (p *plan) complete() error {
	if p.length < 0 || p.messages < 0 || p.faults < 0 {
		return errors.New("-time, -messages and -faults cannot be negative")
	}
	p.messages = cmp.Or(p.messages, int(p.length.Seconds()*defaultRate), p.faults*messagesPerFault, 30*defaultRate)
	p.length = cmp.Or(p.length, time.Duration(p.messages)*(time.Second/defaultRate))
	p.faults = cmp.Or(p.faults, p.messages/messagesPerFault)
	if p.faults >= p.messages {
		return errors.New("there must be more messages than faults")
	}
	return nil
}

// dueAt is how many messages are confirmed before fault number n, counting from 1.
func (p *plan) dueAt(n int) int { return min(p.messages, n*p.messages/(p.faults+1)) }

// allowance is how many messages may have been sent by now. It runs one stretch past the next fault, so that the fault
// meets traffic, and no further, so that slow faults are not left with none.
func (p *plan) allowance(elapsed time.Duration, faultsDone int) int {
	byClock := int(float64(p.messages) * elapsed.Seconds() / p.length.Seconds())
	return min(byClock, p.dueAt(faultsDone+2))
}

type fault int

const (
	cut fault = iota
	freeze
	freezeThenCut // what the network held is lost, not delivered late
	restart
	kill
	faultKinds
)

func (f fault) String() string {
	return [...]string{"cut", "freeze", "freeze and cut", "restart", "kill"}[f]
}

// deal orders the faults. It shuffles a small deck again and again, so that even a short run has every kind.
func (p *plan) deal(dice *rand.Rand) []fault {
	deck := []fault{cut, cut, cut, freeze, freezeThenCut, restart, kill, kill}
	var faults []fault
	for len(faults) < p.faults {
		dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		faults = append(faults, deck...)
	}
	return slices.Clip(faults[:p.faults])
}
