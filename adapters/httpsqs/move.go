package httpsqs

import (
	"context"
	"slices"
	"time"
)

// A parcel is a message on its way to another lane.
type parcel struct {
	data []byte
	to   *lane

	// from and index say where it still is; from is nil if we have the only copy.
	from  *lane
	index uint64

	token uint64 // of its delivery, if it is out
}

// owe records a message that a get has taken and that must be stored again.
func (q *queue) owe(from *lane, data []byte, token uint64) {
	to := q.held
	if from != q.main && from != q.held {
		to = q.laneFor(dueTime(data), time.Now())
	}
	q.owed = append(q.owed, parcel{data: data, to: to, token: token})
}

// repay stores what is owed, and copies of what was missed: a slot keeps its
// message after a get. What finds no room stays owed.
func (q *queue) repay(ctx context.Context) error {
	for _, l := range q.lanes {
		if err := q.rescue(ctx, l); err != nil {
			return err
		}
	}
	return q.storeOwed(ctx)
}

func (q *queue) rescue(ctx context.Context, l *lane) error {
	if len(l.missed) == 0 {
		return nil
	}
	removed, err := q.removed.recent(ctx, q.link) // a browser may have taken them
	if err != nil {
		return err
	}
	for len(l.missed) > 0 && len(q.owed) < maxRound {
		slots := make([]int, min(len(l.missed), q.link.pace.round()))
		for i := range slots {
			slots[i] = l.missed[i].pos
		}
		found, err := q.view(ctx, l, slots)
		if oversized(err) {
			if _, err = q.setAside(ctx, l, slots[0]); err == nil {
				l.missed = l.missed[1:]
			}
		}
		if err != nil {
			return err
		}
		for i, data := range found {
			if sum := checksum(data); !removed[q.mark(l, slots[i], sum)] {
				q.owe(l, data, l.missed[i].delivery(sum))
			}
		}
		l.missed = l.missed[len(found):]
		if err := q.storeOwed(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) storeOwed(ctx context.Context) error {
	for len(q.owed) > 0 {
		n, size := 0, 0
		for ; n < min(len(q.owed), maxRound) && size < roundBytes; n++ {
			size += len(q.owed[n].data)
		}
		refused, err := q.store(ctx, q.owed[:n])
		if err != nil {
			return err
		}
		if q.owed = slices.Replace(q.owed, 0, n, refused...); len(refused) > 0 {
			break
		}
	}
	return nil
}

// store puts each parcel in its lane, or in held if that is full, and returns
// those that found no room there either. A slot that was copied becomes done.
func (q *queue) store(ctx context.Context, parcels []parcel) (refused []parcel, err error) {
	if len(parcels) == 0 {
		return nil, nil
	}
	aside := false
	for _, p := range parcels {
		q.link.askPut(p.to.target, p.data)
		aside = aside || p.to != q.main
	}
	if aside {
		q.link.askBell(q.bell)
		q.link.ask(q.held.target, opStatus)
		q.stale = true
	}
	slots := make([]int, len(parcels))
	err = q.link.exchange(ctx, func() (err error) {
		for i := range slots {
			if slots[i], err = q.link.readPut(); err != nil {
				return err
			}
		}
		if !aside {
			return nil
		}
		if err := q.link.readBell(); err != nil {
			return err
		}
		return q.readStatus(q.held)
	})
	if err != nil {
		return nil, err
	}

	var diverted []parcel
	for i, p := range parcels {
		switch {
		case slots[i] > 0:
			q.stored(p, slots[i])
		case p.to != q.held:
			p.to = q.held
			diverted = append(diverted, p)
		default:
			p.token = 0 // it may be settled before it is stored
			refused = append(refused, p)
		}
	}
	diverted, err = q.store(ctx, diverted)
	return append(refused, diverted...), err
}

func (q *queue) stored(p parcel, pos int) {
	s := slot{state: done, sum: checksum(p.data)}
	if p.from != nil {
		p.from.set(p.index, s)
	}
	if p.token != 0 {
		index := q.held.base + uint64(q.held.at.offset(pos))
		q.held.set(index, slot{state: out, sum: s.sum, token: p.token})
		q.moved[p.token] = index
	}
}

// sweep copies to the tail of held some of the slots before end that keep done
// ones in the ring, and returns how many are out of the way. Deliveries follow
// their messages there.
func (q *queue) sweep(ctx context.Context, l *lane, end uint64, thrifty bool) (int, error) {
	indexes := l.inTheWay(end, q.link.pace.round(), thrifty)
	if len(indexes) == 0 || q.shared { // another receiver could take the original too
		return 0, nil
	}
	slots := l.positions(indexes)
	found, err := q.view(ctx, l, slots)
	if oversized(err) {
		return 1, q.evict(ctx, l, indexes[0], slots[0])
	}
	if err != nil {
		return 0, err
	}
	var parcels []parcel
	for i, data := range found {
		if sum, ok := q.stands(l, indexes[i], slots[i], data); ok {
			token := l.get(indexes[i]).delivery(sum)
			parcels = append(parcels, parcel{data: data, to: q.held, from: l, index: indexes[i], token: token})
		}
	}
	refused, err := q.store(ctx, parcels)
	return len(found) - len(refused), err
}

// stands reports whether a message that was viewed is still in the queue, and
// returns its checksum. A slot whose message was removed becomes done.
func (q *queue) stands(l *lane, index uint64, pos int, data []byte) (sum uint32, ok bool) {
	if !l.has(index, pos) {
		return 0, false
	}
	sum = checksum(data)
	if q.removed.has(q.mark(l, pos, sum)) {
		l.set(index, slot{state: done, sum: sum})
		return sum, false
	}
	return sum, true
}

// settleUp leaves no done slot in the queue, whatever is in its way, and nothing owed.
func (q *queue) settleUp(ctx context.Context) error {
	for _, l := range []*lane{q.held, q.main} {
		for more := true; more; {
			if err := q.commit(ctx, l); err != nil {
				return err
			}
			n, err := q.sweep(ctx, l, l.doneEnd, false)
			if err != nil {
				return err
			}
			more = n > 0
		}
	}
	for _, r := range q.ladder {
		if err := q.commit(ctx, r.lane); err != nil {
			return err
		}
	}
	return q.finish(ctx)
}

// finish repays what is owed, and drops the marks that have been used.
func (q *queue) finish(ctx context.Context) error {
	if err := q.repay(ctx); err != nil {
		return err
	}
	if len(q.owed) > 0 {
		return ErrFull
	}
	if len(q.removed.spent) == 0 {
		return nil
	}
	return q.tidyRemovals(ctx)
}
