package httpsqs

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
	"github.com/chanmq/chanmq/internal/mailbox"
)

const (
	// A busy receiver looks at the bell, and after it at the side queues, no more
	// often than these.
	bellEvery = 20 * time.Millisecond
	scanEvery = 50 * time.Millisecond

	// rescanEvery finds what a client stored just before it died, without ringing.
	rescanEvery = 15 * time.Second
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
	blocked   bool // by a message that is too large

	copies map[uint64][]byte
	serial uint64

	plans    [2]plan
	found    [][]byte
	messages []adapters.Message
}

// A plan is one lane's part in an exchange.
type plan struct {
	lane    *lane
	active  bool
	indexes []uint64 // to view
	slots   []int
}

func newReceiver(q *queue) *receiver {
	return &receiver{
		queue: q, poll: newPoller(q.conn.cfg.PollInterval), copies: map[uint64][]byte{},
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
		r.poll.active = now
	}
	if r.stale {
		pause = min(pause, scanEvery-now.Sub(r.scanned))
	}
	room := window > r.unsettled
	if room {
		pause = min(pause, r.poll.pause(now))
	}
	for _, p := range &r.plans {
		if l := p.lane; l.takable(1) > 0 || len(l.missed) > 0 || room && len(l.waiting(p.indexes[:0], 1)) > 0 && !r.blocked {
			pause = 0
		} else if l.doneEnd > l.base && l.at.room() == 0 {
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

// round is the one exchange of a busy receiver. For each lane it commits what is
// done, reads the status, and fetches up to room messages.
func (r *receiver) round(ctx context.Context, room int) error {
	now := time.Now()
	room = max(min(room, r.link.pace.round()), 0)
	for i := range r.plans {
		room -= r.ask(&r.plans[i], room, now)
	}
	listen := now.Sub(r.bellSeen) >= bellEvery
	if listen {
		r.bellSeen = now
		r.link.ask(r.bell, opStatus)
	}
	r.blocked = false
	err := r.exchange(ctx, func() error {
		for i := range r.plans {
			if err := r.read(&r.plans[i]); err != nil {
				return err
			}
		}
		if !listen {
			return nil
		}
		bell, err := r.link.readStatus()
		r.stale = r.stale || bell.PutPos != r.bellPos
		return err
	})
	if err != nil {
		return err
	}
	return r.repay(ctx)
}

// ask queues a lane's requests, and returns how many messages they may fetch.
func (r *receiver) ask(p *plan, room int, now time.Time) int {
	l := p.lane
	p.indexes, p.slots = p.indexes[:0], p.slots[:0]
	if p.active = l == r.main || l.at.Unread > 0; !p.active {
		return 0
	}
	fetches := 0
	switch {
	case r.shared:
		fetches = min(room, l.at.Unread)
		r.askGets(l, max(fetches, l.takable(1)))
	case l.fresh: // after a pause, look before taking
		r.askGets(l, l.takable(r.link.pace.round()))
	}
	r.link.ask(l.target, opStatus)
	if r.shared {
		return fetches
	}
	p.indexes = l.waiting(p.indexes, room)
	if l == r.main && len(p.indexes) < room && r.poll.guess(now, r.link) {
		p.indexes = append(p.indexes, l.end())
	}
	for _, index := range p.indexes {
		p.slots = append(p.slots, l.pos(index))
		r.link.askNumber(l.target, opView, l.pos(index))
	}
	return len(p.indexes)
}

func (r *receiver) read(p *plan) error {
	if !p.active {
		return nil
	}
	l, keep := p.lane, r.owe
	if r.shared {
		keep = r.deliverTaken
	}
	if err := r.readGets(l, keep); err != nil {
		return err
	}
	if err := r.readStatus(l); err != nil {
		return err
	}
	found, err := r.link.readViews(p.slots, r.found[:0])
	if errors.Is(err, adapters.ErrTooLarge) {
		// It ends the subscription and stays in the queue, once the program has
		// settled the messages before it.
		if r.blocked = l.has(p.indexes[0], p.slots[0]); !r.blocked || r.unsettled > 0 {
			return nil
		}
	}
	now := time.Now()
	for i, data := range found {
		if sum, ok := r.stands(l, p.indexes[i], p.slots[i], data); ok {
			token := p.indexes[i] << 1
			if l == r.held {
				token |= 1
			}
			l.set(p.indexes[i], slot{state: out, sum: sum, token: token})
			r.deliver(data, token, now)
		}
	}
	clear(found)
	r.found = found
	return err
}

func (r *receiver) deliverTaken(_ *lane, data []byte, _ uint64) {
	r.serial++
	r.copies[r.serial] = data
	r.link.pace.observe(1, len(data))
	r.deliver(bytes.Clone(data), r.serial, time.Now())
}

func (r *receiver) deliver(data []byte, token uint64, now time.Time) {
	r.unsettled++
	r.messages = append(r.messages, adapters.Message{Name: r.name, Token: adapters.Token{Seq: token}})
	envelope.Open(&r.messages[len(r.messages)-1], data, now)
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
		l, index := r.main, token>>1
		if moved, ok := r.moved[token]; ok {
			l, index = r.held, moved
			delete(r.moved, token)
		} else if token&1 != 0 {
			l = r.held
		}
		switch s := l.get(index); {
		case s.state != out || s.token != token: // someone else took it
		case o.Op == adapters.Ack:
			l.set(index, slot{state: done, sum: s.sum})
		default:
			l.set(index, slot{})
		}
	}
}

// releaseAll hands back every delivery that is unsettled.
func (r *receiver) releaseAll() {
	r.recall()
	for _, token := range slices.Sorted(maps.Keys(r.copies)) {
		r.owe(r.main, r.copies[token], 0)
	}
	clear(r.copies)
}

func (r *receiver) sleep(ctx context.Context, d time.Duration, wake mailbox.Signal) {
	if d > busyFor {
		r.found, r.messages = nil, nil
	}
	r.poll.sleep(ctx, d, wake, r.link)
	r.main.fresh, r.held.fresh = false, false
}
