package httpsqs

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/wakeup"
)

const (
	// A busy receiver looks at the bell, and after it at the side queues, no more
	// often than these.
	bellEvery = 20 * time.Millisecond
	scanEvery = 50 * time.Millisecond

	// rescanEvery finds what a client stored just before it died, without ringing.
	rescanEvery = time.Minute
)

// A receiver delivers a queue's messages. It belongs to one goroutine.
//
// Normally it views a message, and takes it once it is acked; the token is then
// the slot's index and lane. A shared receiver takes it first and keeps a copy;
// the token is then a serial number.
type receiver struct {
	*queue
	poll      poller
	unsettled int
	bellSeen  time.Time

	copies map[uint64][]byte
	serial uint64

	plans    [2]plan
	found    [][]byte
	messages []adapters.Message
}

func newReceiver(q *queue) *receiver {
	// Whoever else takes a message may never handle it. The side queues are not
	// watched so, or two receivers would copy from each other for ever.
	q.main.wary = !q.shared
	return &receiver{
		queue: q, poll: q.conn.newPoller(), copies: map[uint64][]byte{},
		plans: [2]plan{{lane: q.held}, {lane: q.main}},
	}
}

// step does a bounded share of everything that is due, and returns what to
// deliver, which is lent, and how long the next step can wait.
func (r *receiver) step(ctx context.Context, window int) ([]adapters.Message, time.Duration, error) {
	pause, err := r.housekeep(ctx, time.Now())
	if err != nil {
		return nil, 0, err
	}
	r.messages = r.messages[:0]
	if err := r.round(ctx, window-r.unsettled); err != nil {
		return nil, 0, err
	}
	now := time.Now()
	if len(r.messages) > 0 {
		r.poll.stir(now)
	}
	if r.stale {
		pause = min(pause, scanEvery-now.Sub(r.scanned))
	}
	room := window > r.unsettled
	if room {
		pause = min(pause, r.poll.pause(now))
	}
	for _, l := range [...]*lane{r.held, r.main} {
		switch {
		case l.takable(1) > 0, room && l.firstWaiting() < l.end():
			pause = 0
		case l.doneEnd > l.base && l.at.room() == 0:
			pause = min(pause, hurried)
		}
	}
	return r.messages, pause, nil
}

// housekeep tends the side queues, and returns how long they can be left.
func (r *receiver) housekeep(ctx context.Context, now time.Time) (time.Duration, error) {
	if err := r.storeOwed(ctx); err != nil {
		return 0, err
	}
	if since := now.Sub(r.scanned); since >= rescanEvery || r.stale && since >= scanEvery {
		if err := r.scan(ctx); err != nil {
			return 0, err
		}
	}
	for _, l := range [...]*lane{r.held, r.main} {
		if end := l.overdue(now); end > 0 && l.takable(1) == 0 {
			// A message leaves main once, but could go round held for ever.
			n, err := r.sweep(ctx, l, end, l == r.held)
			if err != nil {
				return 0, err
			}
			if n == 0 {
				l.overtaken = 0
			}
		}
	}
	return r.descend(ctx, now, r.poll.longest)
}

// token names a slot of main or held.
func (r *receiver) token(l *lane, index uint64) uint64 {
	if l == r.held {
		return index<<1 | 1
	}
	return index << 1
}

// locate returns where a token's message is now, and forgets any move.
func (r *receiver) locate(token uint64) (*lane, uint64) {
	if index, ok := r.moved[token]; ok {
		delete(r.moved, token)
		return r.held, index
	}
	if token&1 != 0 {
		return r.held, token >> 1
	}
	return r.main, token >> 1
}

// settle records outcomes; the next steps tell the server.
func (r *receiver) settle(outcomes []adapters.Outcome) {
	for _, o := range outcomes {
		if o.Op == adapters.Extend {
			continue
		}
		r.unsettled--
		token := o.Token.Seq
		if r.shared {
			if data, ok := r.copies[token]; ok && o.Op != adapters.Ack {
				r.owe(r.main, data, 0)
			}
			delete(r.copies, token)
			continue
		}
		l, index := r.locate(token)
		switch s := l.get(index); {
		case s.state != out || s.token != token: // someone else took it
		case o.Op == adapters.Ack:
			l.set(index, slot{state: done, sum: s.sum})
		default:
			l.set(index, slot{})
		}
	}
}

// giveWay leaves the messages to come to a successor, who may have started already.
func (r *receiver) giveWay() { r.main.wary = false }

// releaseAll hands back every delivery that is unsettled.
func (r *receiver) releaseAll() {
	r.recall()
	for _, token := range slices.Sorted(maps.Keys(r.copies)) {
		r.owe(r.main, r.copies[token], 0)
	}
	clear(r.copies)
}

func (r *receiver) sleep(ctx context.Context, d time.Duration, wake wakeup.Signal) {
	if d > busyFor {
		r.found, r.messages = nil, nil
	}
	r.poll.sleep(ctx, d, wake, r.link)
	if time.Since(r.link.used) > freshFor {
		r.main.fresh, r.held.fresh = false, false
	}
}
