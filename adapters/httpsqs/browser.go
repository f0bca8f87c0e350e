package httpsqs

import (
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
	if err := b.removed.refresh(ctx, b.link); err != nil {
		return err
	}
	l := b.laneOf(m)
	found, err := b.view(ctx, l, []int{m.pos()})
	if err != nil {
		return err
	}
	sum := checksum(found[0])
	if b.removed.has(m) || !l.at.holds(m.pos()) || b.mark(l, m.pos(), sum) != m {
		return adapters.ErrGone
	}
	pos, err := b.removed.append(ctx, b.link, m)
	if err != nil {
		return err
	}
	b.removals++
	l.set(l.base+uint64(l.at.offset(m.pos())), slot{state: done, sum: sum})

	b.link.askBell(b.bell)
	if err := b.link.exchange(ctx, b.link.readBell); err != nil {
		return err
	}
	// Of two that remove a message at once, the one whose mark came first did it.
	r := &b.removed
	if err := r.refresh(ctx, b.link); err != nil {
		return err
	}
	if r.count[m] > 1 && r.at.pos(slices.Index(r.log, m)) != pos {
		return adapters.ErrGone
	}
	return nil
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
