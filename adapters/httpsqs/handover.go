package httpsqs

import (
	"context"
	"slices"
	"sync"
	"time"
)

// keepFor is how long what we knew of a ring is trusted across an outage, and how
// long a get that was never answered is expected to turn up.
const keepFor = 2 * time.Minute

// A handover keeps queues whose work a lost link cut short, for whoever opens
// them next. So acks that had not been committed are not forgotten, gets in doubt
// are watched for, and what was owed is stored.
type handover struct {
	mu     sync.Mutex
	queues []leftQueue
}

type leftQueue struct {
	*queue
	at time.Time
}

func (h *handover) put(q *queue) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queues = append(h.queues, leftQueue{q, time.Now()})
}

func (h *handover) take(name string) *queue {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queues = slices.DeleteFunc(h.queues, func(q leftQueue) bool { return time.Since(q.at) > keepFor && !q.indebted() })
	i := slices.IndexFunc(h.queues, func(q leftQueue) bool { return q.name == name })
	if i < 0 {
		return nil
	}
	q := h.queues[i].queue
	h.queues = slices.Delete(h.queues, i, i+1)
	return q
}

// indebted reports whether a message could be lost if q were forgotten.
func (q *queue) indebted() bool {
	return len(q.owed) > 0 || slices.ContainsFunc(q.lanes, func(l *lane) bool {
		return len(l.missed) > 0 || q.shared && l.doubt > 0
	})
}

// unfinished reports whether q knows anything that the server does not.
func (q *queue) unfinished() bool {
	return q.indebted() || slices.ContainsFunc(q.lanes, func(l *lane) bool { return l.doubt > 0 || l.doneEnd > l.base })
}

// openQueue returns a queue that has been scanned and has paid what it owed.
func (c *conn) openQueue(ctx context.Context, name string, shared bool) (*queue, error) {
	q := c.unfinished.take(name)
	if q == nil {
		q = newQueue(c.cfg, name)
	}
	q.conn, q.link, q.shared = c, c.newLink(), shared
	err := q.scan(ctx)
	if err == nil {
		err = q.repay(ctx)
	}
	if err != nil {
		c.closeQueue(q)
		return nil, err
	}
	return q, nil
}

// closeQueue ends the use of q, whose deliveries are void from now on.
func (c *conn) closeQueue(q *queue) {
	q.link.close()
	q.conn, q.link, q.main.wary = nil, nil, false
	q.recall()
	if q.unfinished() {
		c.unfinished.put(q)
	}
}

func (q *queue) recall() {
	q.main.recall()
	q.held.recall()
	clear(q.moved)
	for i := range q.owed {
		q.owed[i].token = 0
	}
}
