package httpsqs

import (
	"context"
	"fmt"
	"slices"
)

// A mark identifies a message by its checksum, its slot, and whether that is in
// the held lane. The zero mark identifies none.
type mark uint64

func newMark(held bool, pos int, sum uint32) mark {
	m := mark(sum)<<32 | mark(pos)<<1
	if held {
		m |= 1
	}
	return m
}

func (m mark) held() bool  { return m&1 != 0 }
func (m mark) pos() int    { return int(uint32(m) >> 1) }
func (m mark) sum() uint32 { return uint32(m >> 32) }

// record returns the mark as it is stored.
func (m mark) record() []byte {
	where := "main"
	if m.held() {
		where = "held"
	}
	return fmt.Appendf(nil, "removed/1 %s %d %08x", where, m.pos(), m.sum())
}

func parseMark(record []byte) mark {
	var (
		where string
		pos   int
		sum   uint32
	)
	_, err := fmt.Sscanf(string(record), "removed/1 %s %d %x", &where, &pos, &sum)
	if err != nil || pos < 1 || pos > maxSlots || where != "main" && where != "held" {
		return 0
	}
	return newMark(where == "held", pos, sum)
}

func (q *queue) mark(l *lane, pos int, sum uint32) mark {
	if l != q.main && l != q.held {
		return 0
	}
	return newMark(l == q.held, pos, sum)
}

func (q *queue) laneOf(m mark) *lane {
	if m.held() {
		return q.held
	}
	return q.main
}

// removals mirrors the side queue of marks. The server can take only a queue's
// oldest message, so any other is removed by storing its mark: one put, which
// moves nothing. Readers pass over it, and take it when it reaches the head.
type removals struct {
	target target
	at     Status
	log    []mark        // the unread marks, oldest first
	count  map[mark]int  // how often each is in log
	spent  map[mark]bool // marks whose message we have taken
}

func (r *removals) has(m mark) bool { return m != 0 && r.count[m] > 0 && !r.spent[m] }

// spend keeps a mark from matching its slot's next message.
func (r *removals) spend(m mark) {
	if r.spent == nil {
		r.spent = map[mark]bool{}
	}
	r.spent[m] = true
}

// refresh reads the marks that are new, and forgets those that are gone.
func (r *removals) refresh(ctx context.Context, l *link) error {
	var slots []int
	for {
		st, found, err := l.view(ctx, r.target, slots)
		if err != nil {
			return err
		}
		for _, record := range found {
			r.add(parseMark(record))
		}
		r.observe(st)
		if len(r.log) == st.Unread {
			return nil
		}
		slots = st.span(len(r.log), min(st.Unread-len(r.log), maxRound))
	}
}

func (r *removals) add(m mark) {
	if r.count == nil {
		r.count = map[mark]int{}
	}
	r.log = append(r.log, m)
	r.count[m]++
}

// stored takes in a mark that we put at pos, and any that others put before it.
func (r *removals) stored(ctx context.Context, l *link, m mark, pos int) error {
	if pos != r.at.pos(len(r.log)) {
		return r.refresh(ctx, l)
	}
	r.add(m)
	return nil
}

// recent returns the marks stored last, whether or not they have been tidied away.
func (r *removals) recent(ctx context.Context, l *link) (map[mark]bool, error) {
	st, err := l.status(ctx, r.target)
	if err != nil || st.PutPos == 0 {
		return nil, err
	}
	n := min(st.PutPos, maxRound)
	st.GetPos = st.PutPos - n
	_, found, err := l.view(ctx, r.target, st.span(0, n))
	marks := map[mark]bool{}
	for _, record := range found {
		marks[parseMark(record)] = true
	}
	delete(marks, 0)
	return marks, err
}

func (r *removals) observe(st Status) {
	gone := 0
	if len(r.log) > 0 && st.GetPos != r.at.GetPos {
		gone = r.at.offset(st.GetPos) + 1
	}
	if gone > len(r.log) || len(r.log)-gone > st.Unread {
		gone = len(r.log)
	}
	for _, m := range r.log[:gone] {
		if r.count[m]--; r.count[m] == 0 {
			delete(r.count, m)
			delete(r.spent, m)
		}
	}
	r.at, r.log = st, r.log[gone:]
}

// tidyRemovals refreshes the marks, and takes those whose messages have left the
// queue. Marks in their way are first copied to the tail.
func (q *queue) tidyRemovals(ctx context.Context) error {
	r := &q.removed
	if err := r.refresh(ctx, q.link); err != nil || len(r.log) == 0 {
		return err
	}
	// The lanes are read after the marks, or a new mark could seem to have no message.
	if err := q.refreshAll(ctx, q.lanes[:2], nil); err != nil {
		return err
	}
	dead := func(m mark) bool { return !r.has(m) || !q.laneOf(m).at.holds(m.pos()) }
	end := len(r.log)
	for end > 0 && !dead(r.log[end-1]) {
		end--
	}
	if end == 0 {
		return nil
	}
	for batch := range slices.Chunk(r.log[:end], maxRound) {
		if err := r.append(ctx, q.link, slices.DeleteFunc(slices.Clone(batch), dead)...); err != nil {
			return err
		}
		var strays []mark // taken because someone else is tidying too
		err := q.link.get(ctx, r.target, len(batch), func(got reply) {
			if r.at.offset(got.pos) >= end {
				strays = append(strays, parseMark(got.body))
			}
		})
		if err == nil {
			err = r.append(ctx, q.link, strays...)
		}
		if err != nil {
			return err
		}
	}
	return r.refresh(ctx, q.link)
}

// append stores marks.
func (r *removals) append(ctx context.Context, l *link, marks ...mark) error {
	records := make([][]byte, len(marks))
	for i, m := range marks {
		records[i] = m.record()
	}
	_, err := l.put(ctx, r.target, records...)
	return err
}
