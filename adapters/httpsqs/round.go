package httpsqs

import (
	"context"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

// A plan is one lane's part in an exchange.
type plan struct {
	lane    *lane
	active  bool
	indexes []uint64 // to view
	slots   []int

	oversized bool // the first of them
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
	for _, p := range r.plans {
		if err == nil && p.oversized {
			err = r.evict(ctx, p.lane, p.indexes[0], p.slots[0])
		}
	}
	if err != nil {
		return err
	}
	return r.repay(ctx)
}

// ask queues a lane's requests, and returns how many messages they may fetch.
func (r *receiver) ask(p *plan, room int, now time.Time) int {
	l := p.lane
	p.indexes, p.slots, p.oversized = p.indexes[:0], p.slots[:0], false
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
	if p.oversized = oversized(err); p.oversized {
		return nil
	}
	now := time.Now()
	for i, data := range found {
		if sum, ok := r.stands(l, p.indexes[i], p.slots[i], data); ok {
			token := r.token(l, p.indexes[i])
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
	r.deliver(r.link.clone(data), r.serial, time.Now())
}

func (r *receiver) deliver(data []byte, token uint64, now time.Time) {
	r.unsettled++
	r.messages = append(r.messages, adapters.Message{Name: r.name, Token: adapters.Token{Seq: token}})
	envelope.Open(&r.messages[len(r.messages)-1], data, now)
}
