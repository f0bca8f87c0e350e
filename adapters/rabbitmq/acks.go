package rabbitmq

import (
	"math"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// An ack costs the broker nearly as much as a message does, so those that follow
// each other closely are gathered into one, while the window has room to spare.
//
// To find the delivery that an ack names, RabbitMQ walks past all that are older
// and unsettled. Acks that overtake thousands, as they do behind retries whose
// copies await confirms, would take it longer than all its other work. So those
// linger until one cumulative ack can cover them, or for two ticks at most.

const (
	gatherTime = 2 * time.Millisecond

	lingerCost = 1 << 15 // steps of that walk, which take milliseconds
	lingerTick = 125 * time.Millisecond

	everyTag = math.MaxUint64
)

// lingering is the state of the acks that wait. It is guarded by the subscription's mu.
type lingering struct {
	gather *time.Timer // nil unless it is running
	wrote  time.Time

	tick    *time.Timer
	ticking bool

	oldest, newest uint64 // the ledger's tags when tick was set
	stuck          uint64 // one that outlasted a tick, and is not worth waiting for
}

// gathers reports whether the outcomes just marked may wait for more, and if so
// makes sure that they are written soon. It needs s.mu.
func (s *subscription) gathers(outcomes []adapters.Outcome, now time.Time) bool {
	w, room := &s.lingering, s.window-len(s.ledger.entries)
	if s.stopped || now.Sub(w.wrote) >= gatherTime || 8*s.ledger.marked >= room || !onlyAcks(outcomes) {
		return false
	}
	if w.gather == nil {
		w.gather = time.AfterFunc(gatherTime, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			w.gather = nil
			s.writeLate(0)
		})
	}
	return true
}

func onlyAcks(outcomes []adapters.Outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o adapters.Outcome) bool { return o.Op != adapters.Ack })
}

// writeOutcomes sends the ledger's outcomes, but for costly acks of tags above
// due. It needs s.mu.
func (s *subscription) writeOutcomes(due uint64) error {
	frames := wire.NewBuffer()
	defer frames.Free()
	write := func(tag uint64, multiple bool, op adapters.Op) {
		frames.Bytes = s.ch.lane.AppendSettle(frames.Bytes, tag, multiple, op == adapters.Release)
	}
	l, w := &s.ledger, &s.lingering
	l.flush(0, write)
	if l.marked > 0 && (s.stopped || l.entries[0].tag == w.stuck || !l.costlyAcks(lingerCost)) {
		due = everyTag
	}
	l.flush(due, write)
	if l.marked > 0 && !w.ticking {
		w.ticking, w.oldest, w.newest = true, l.entries[0].tag, l.entries[len(l.entries)-1].tag
		w.tick = time.AfterFunc(lingerTick, s.lingered)
	}
	if len(frames.Bytes) == 0 {
		return s.ch.err()
	}
	w.wrote = time.Now()
	return classify(s.ch.lane.Send(frames.Bytes))
}

func (s *subscription) lingered() {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.lingering
	w.ticking, w.stuck = false, w.oldest
	s.writeLate(w.newest)
}

// writeLate is writeOutcomes for a timer. It needs s.mu.
func (s *subscription) writeLate(due uint64) {
	_ = s.writeOutcomes(due) // Receive reports a channel that has ended
	if s.planTopUp() {
		s.topUp.Reset(0)
	}
}

// flushAcks sends the acks that wait.
func (s *subscription) flushAcks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.lingering
	if w.gather != nil && w.gather.Stop() {
		w.gather = nil
	}
	if w.ticking && w.tick.Stop() {
		w.ticking = false
	}
	_ = s.writeOutcomes(everyTag) // the caller's next call reports a channel that has ended
}
