package rabbitmq

import (
	"cmp"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// A consumer is one basic.consume.
type consumer struct {
	tag       string
	prefetch  int
	unsettled int
}

// A ledger lists a channel's unsettled deliveries, in the order of their tags.
type ledger struct {
	entries []entry
	marked  int // entries that have an outcome to write
}

type entry struct {
	tag   uint64
	owner *consumer
	op    adapters.Op
}

func (l *ledger) add(tag uint64, owner *consumer) {
	l.entries = append(l.entries, entry{tag: tag, owner: owner})
	owner.unsettled++
}

// mark records a final outcome, and reports whether the delivery was open. The
// broker would close the channel over one that was not.
func (l *ledger) mark(tag uint64, op adapters.Op) bool {
	i := l.marked // where it is if outcomes come in order
	if i >= len(l.entries) || l.entries[i].tag != tag {
		i, _ = slices.BinarySearchFunc(l.entries, tag, func(e entry, tag uint64) int { return cmp.Compare(e.tag, tag) })
	}
	if i == len(l.entries) || l.entries[i].tag != tag || l.entries[i].op != 0 {
		return false
	}
	l.entries[i].op = op
	l.marked++
	return true
}

// flush removes the marked entries that are at the front or have tags up to due,
// and calls write for each frame that settles them. A run at the front needs just
// one. Releases are merged only within a consumer, since a quorum queue would put
// them back consumer by consumer.
func (l *ledger) flush(due uint64, write func(tag uint64, multiple bool, op adapters.Op)) {
	for len(l.entries) > 0 && l.entries[0].op != 0 {
		first, n := l.entries[0], 1
		for n < len(l.entries) && l.entries[n].op == first.op && (first.op == adapters.Ack || l.entries[n].owner == first.owner) {
			n++
		}
		write(l.entries[n-1].tag, n > 1, first.op)
		for _, e := range l.entries[:n] {
			e.owner.unsettled--
		}
		l.entries, l.marked = shift(l.entries, n), l.marked-n
	}
	if l.marked == 0 || due == 0 {
		return
	}
	isDue := func(e entry) bool { return e.op != 0 && e.tag <= due }
	for _, e := range l.entries {
		if isDue(e) {
			write(e.tag, false, e.op)
			e.owner.unsettled--
			l.marked--
		}
	}
	l.entries = slices.DeleteFunc(l.entries, isDue)
}

// costlyAcks reports whether the marked entries are all acks, and between them
// overtake an open delivery at least limit times.
func (l *ledger) costlyAcks(limit int) bool {
	open, cost := 0, 0
	for _, e := range l.entries {
		switch e.op {
		case 0:
			open++
		case adapters.Ack:
			cost = min(cost+open, limit)
		default:
			return false
		}
	}
	return cost == limit
}

// commitDepth is safely under the 32 commands that a channel has under way to a
// quorum queue. Beyond those it keeps settlements back, mixes up their order,
// and forgets them if it is closed.
const commitDepth = 16

// settling estimates how many outcomes a quorum queue has yet to commit, if it is
// as slow as commitDepth a second.
type settling struct {
	count int
	at    time.Time
}

func (s *settling) add(n int, now time.Time) {
	s.count, s.at = min(s.level(now)+n, 4*commitDepth), now
}

func (s *settling) level(now time.Time) int {
	return max(s.count-int(min(now.Sub(s.at), time.Minute)*commitDepth/time.Second), 0)
}

// shift removes the first n elements of a queue. When none is left it keeps a
// small array for reuse, and lets a large one go.
func shift[T any](queue []T, n int) []T {
	clear(queue[:n])
	switch {
	case n < len(queue):
		return queue[n:]
	case cap(queue) > 1024:
		return nil
	}
	return queue[:0]
}
