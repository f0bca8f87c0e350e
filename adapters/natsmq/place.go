package natsmq

import (
	"maps"
	"sync"
	"time"
)

// A place is how far a receiver with no group has come in its stream, so that it
// can carry on from there if the server loses its consumer.
type place struct {
	stream  string
	created time.Time // of the stream, whose sequences start again if it is remade
	next    uint64    // after the latest delivery
	unacked map[uint64]struct{}
	parked  time.Time
}

func newPlace(s *stream, o *consumer) *place {
	return &place{stream: s.name(), created: s.Created, next: o.Delivered.Stream + 1, unacked: map[uint64]struct{}{}}
}

func (p *place) delivered(sequence uint64) {
	p.unacked[sequence] = struct{}{}
	p.next = max(p.next, sequence+1)
}

// resumeAt returns the first sequence of s that is still owed, or 0 if p says
// nothing about s.
func (p *place) resumeAt(s *stream) uint64 {
	if p == nil || s.hidden || p.stream != s.name() || !p.created.Equal(s.Created) || p.next > s.State.LastSeq+1 {
		return 0
	}
	first := p.next
	for sequence := range p.unacked {
		first = min(first, sequence)
	}
	return first
}

// places keeps each subscriber's place between its subscriptions.
type places struct {
	mu     sync.Mutex
	parked map[string]*place
}

// park also forgets the subscribers that never came back.
func (ps *places) park(subscriber string, p *place) {
	const patience = 24 * time.Hour
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.parked == nil {
		ps.parked = map[string]*place{}
	}
	p.parked = time.Now()
	maps.DeleteFunc(ps.parked, func(_ string, other *place) bool { return p.parked.Sub(other.parked) > patience })
	ps.parked[subscriber] = p
}

func (ps *places) find(subscriber string) *place {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.parked[subscriber]
}

func (ps *places) forget(subscriber string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.parked, subscriber)
}
