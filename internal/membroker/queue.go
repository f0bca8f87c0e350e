package membroker

import (
	"maps"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/fifo"
)

// overhead is about what an item costs beyond its body.
const overhead = 128

// An item is a message in one queue. Its header and body never change.
type item struct {
	name, id   string
	header     map[string]string
	body       []byte
	request    *request
	seq        uint64
	deliveries int
	removed    bool // acked, or taken out by a browser while it still has a place in line
}

type request struct {
	replyTo, correlationID string
	deadline               time.Time
}

func (it *item) fill(m *adapters.Message) {
	m.Name, m.ID, m.Header, m.Body, m.Deliveries = it.name, it.id, maps.Clone(it.header), it.body, it.deliveries
	if r := it.request; r != nil {
		m.ReplyTo, m.CorrelationID = r.replyTo, r.correlationID
		if !r.deadline.IsZero() {
			if m.Timeout = time.Until(r.deadline); m.Timeout == 0 {
				m.Timeout = -1
			}
		}
	}
}

type queue struct {
	broker *Broker
	addr   adapters.Address

	ready    fifo.Queue[*item]
	returned agenda.Agenda[*item] // by sequence, so that each goes back to its place
	delayed  agenda.Agenda[*item] // by Unix time
	lastSeq  uint64
	bytes    int // of items not yet acked

	subs []*subscription
	turn int
}

func unixNow() time.Duration { return time.Duration(time.Now().UnixNano()) }

func (q *queue) served() bool {
	return slices.ContainsFunc(q.subs, func(s *subscription) bool { return !s.stopped })
}

func (q *queue) add(it *item, delay time.Duration) {
	q.lastSeq++
	it.seq = q.lastSeq
	q.bytes += len(it.body) + overhead
	if delay > 0 {
		q.delay(it, delay)
	} else {
		q.ready.Push(it)
	}
}

func (q *queue) delay(it *item, d time.Duration) {
	q.delayed.Set(&agenda.Item[*item]{Value: it}, agenda.After(unixNow(), d))
	for _, s := range q.subs {
		s.wake.Raise() // to set its timer
	}
}

func (q *queue) putBack(it *item) {
	q.returned.Set(&agenda.Item[*item]{Value: it}, time.Duration(it.seq))
}

func (q *queue) drop(it *item) {
	if it.removed {
		return
	}
	it.removed = true
	q.bytes -= len(it.body) + overhead
	q.broker.change()
}

// ripen makes the delayed items that are due ready.
func (q *queue) ripen() {
	if q.delayed.Next() != agenda.Never {
		for _, it := range q.delayed.Take(unixNow()) {
			q.putBack(it)
		}
	}
}

// take returns the next item to deliver, or nil.
func (q *queue) take() *item {
	for q.waiting() {
		var it *item
		if seq := q.returned.Next(); seq != agenda.Never {
			it = q.returned.Take(seq)[0]
		} else {
			it = q.ready.Pop()
		}
		if !it.removed {
			return it
		}
	}
	return nil
}

func (q *queue) waiting() bool { return q.ready.Len() > 0 || q.returned.Next() != agenda.Never }

// nudge wakes the next subscription that has room, if there is anything for it.
func (q *queue) nudge() {
	for i := 0; i < len(q.subs) && q.waiting(); i++ {
		q.turn = (q.turn + 1) % len(q.subs)
		if s := q.subs[q.turn]; s.room() > 0 && !s.conn.held() {
			s.wake.Raise()
			return
		}
	}
}
