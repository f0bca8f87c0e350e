package httpsqs

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

// reclaimEvery is how many removals a browser makes before it frees their slots.
const reclaimEvery = 256

// A browser views the held lane and then the main one, as far as they reached
// when it began.
type browser struct {
	*queue
	ahead    []stretch
	viewed   []adapters.Message
	removals int
	failed   bool
}

// A stretch is the part of a lane that a walk has yet to view.
type stretch struct {
	lane      *lane
	next, end uint64
}

func browse(ctx context.Context, c *conn, name string) (adapters.Browser, error) {
	q, err := c.openQueue(ctx, name, true) // a receiver beside a browser is no fault
	if err != nil {
		return nil, err
	}
	return &browser{queue: q, ahead: []stretch{{q.held, q.held.base, q.held.end()}, {q.main, q.main.base, q.main.end()}}}, nil
}

func (b *browser) Next(ctx context.Context) (adapters.Message, error) {
	for len(b.viewed) == 0 {
		if len(b.ahead) == 0 {
			return adapters.Message{}, io.EOF
		}
		if err := b.viewMore(ctx); err != nil {
			b.failed = true
			return adapters.Message{}, err
		}
	}
	m := b.viewed[0]
	b.viewed[0], b.viewed = adapters.Message{}, b.viewed[1:]
	return m, nil
}

func (b *browser) viewMore(ctx context.Context) error {
	s := &b.ahead[0]
	l := s.lane
	if s.next = max(s.next, l.base); s.next >= s.end {
		b.ahead = b.ahead[1:]
		return nil
	}
	if err := b.removed.refresh(ctx, b.link); err != nil {
		return err
	}
	slots := l.at.span(int(s.next-l.base), min(int(s.end-s.next), b.link.pace.round()))
	found, err := b.view(ctx, l, slots)
	now := time.Now()
	for i, data := range found {
		if sum, ok := b.stands(l, s.next, slots[i], data); ok && l.get(s.next) != (slot{state: done, sum: sum}) {
			m := adapters.Message{Name: b.name, Token: adapters.Token{Seq: uint64(b.mark(l, slots[i], sum))}}
			envelope.Open(&m, data, now)
			b.viewed = append(b.viewed, m)
		}
		s.next++
	}
	return err
}

func (b *browser) Remove(ctx context.Context, token adapters.Token) error {
	err := b.remove(ctx, mark(token.Seq))
	b.failed = b.failed || err != nil && !adapters.Permanent(err)
	return err
}

func (b *browser) remove(ctx context.Context, m mark) error {
	if b.removals >= reclaimEvery {
		if err := b.reclaim(ctx); err != nil {
			return err
		}
	}
	l, r := b.laneOf(m), &b.removed
	if r.has(m) || !l.at.holds(m.pos()) {
		return adapters.ErrGone
	}
	there, pos, err := b.storeMark(ctx, l, m)
	switch {
	case err != nil:
		return err
	case pos == 0:
		return ErrFull
	}
	if err := r.stored(ctx, b.link, m, pos); err != nil {
		return err
	}
	if !there { // the mark must not wait for the slot's next message
		r.spend(m)
		return cmp.Or(b.tidyRemovals(ctx), adapters.ErrGone)
	}
	b.removals++
	l.set(l.base+uint64(l.at.offset(m.pos())), slot{state: done, sum: m.sum()})

	// Of two that remove a message at once, the one whose mark came first did it.
	if r.count[m] > 1 && r.at.pos(slices.Index(r.log, m)) != pos {
		return adapters.ErrGone
	}
	return nil
}

// storeMark stores m in one exchange. It returns whether the message was still
// there just before, and the mark's slot, or 0 if there is no room.
func (b *browser) storeMark(ctx context.Context, l *lane, m mark) (there bool, pos int, err error) {
	b.link.ask(l.target, opStatus)
	b.link.askNumber(l.target, opView, m.pos())
	b.link.askPut(b.removed.target, m.record())
	b.link.askBell(b.bell)
	err = b.link.exchange(ctx, func() error {
		if err := b.readStatus(l); err != nil {
			return err
		}
		viewed, err := b.link.read()
		if err != nil {
			return err
		}
		there = l.at.holds(m.pos()) && viewed.sum() == m.sum()
		if pos, err = b.link.readPut(); err != nil {
			return err
		}
		return b.link.readBell()
	})
	return there, pos, err
}

// reclaim takes the removed messages that have reached the head of their lane.
func (b *browser) reclaim(ctx context.Context) error {
	b.removals = 0
	for _, l := range []*lane{b.held, b.main} {
		if err := b.commit(ctx, l); err != nil {
			return err
		}
	}
	return b.finish(ctx)
}

func (b *browser) Close(ctx context.Context) error {
	defer b.conn.closeQueue(b.queue)
	if b.failed {
		return nil
	}
	return b.reclaim(ctx)
}
