package httpsqs

import (
	"hash/crc32"
	"time"
)

const (
	// A message that later ones have overtaken is moved aside after patience, or
	// after hurried if its ring is full.
	patience = time.Second
	hurried  = 10 * time.Millisecond
)

// A lane is what we know of one ring at the server: its status, and the state of
// its oldest unread slots. An index numbers a slot without ever wrapping. A lane
// does no I/O.
type lane struct {
	target target
	at     Status // GetPos and Unread follow our gets
	fresh  bool   // there has been no long pause since the last status

	base    uint64 // the index of the oldest unread slot, which is slots[0]
	slots   []slot
	next    uint64 // no slot before this one is waiting
	doneEnd uint64 // one past the last slot that is done

	// The slots before overtaken have been in the way since overtakenAt.
	overtaken   uint64
	overtakenAt time.Time

	asked int // gets under way

	// doubt counts our gets that were never answered and are not accounted for.
	// They may yet run, so slots that go missing meanwhile are noted in missed. A
	// wary lane notes them always.
	doubt  int
	wary   bool
	missed []miss
}

// A miss is a slot that was taken before it was done.
type miss struct {
	slot
	pos int
}

type slot struct {
	state state
	sum   uint32 // of the message, once it has been viewed
	token uint64 // of its delivery, while it is out
}

// delivery returns the slot's token, if the message that was delivered has this sum.
func (s slot) delivery(sum uint32) uint64 {
	if s.sum != sum {
		return 0
	}
	return s.token
}

type state uint8

const (
	waiting state = iota // to be delivered
	out                  // with the program
	done                 // acked, removed, or safe in another lane: a get may take it
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func newLane(t target) *lane { return &lane{target: t, base: 1} }

// end is one past the index of the newest unread slot.
func (l *lane) end() uint64 { return l.base + uint64(l.at.Unread) }

func (l *lane) pos(index uint64) int { return l.at.pos(int(index - l.base)) }

func (l *lane) positions(indexes []uint64) []int {
	slots := make([]int, len(indexes))
	for i, index := range indexes {
		slots[i] = l.pos(index)
	}
	return slots
}

// has reports whether the slot is unread, and still where it was.
func (l *lane) has(index uint64, pos int) bool {
	return index >= l.base && index < l.end() && l.pos(index) == pos
}

// get returns a slot, or a waiting one if we know nothing of it.
func (l *lane) get(index uint64) slot {
	if index < l.base || index-l.base >= uint64(len(l.slots)) {
		return slot{}
	}
	return l.slots[index-l.base]
}

// set records the state of a slot, unless it has left the ring.
func (l *lane) set(index uint64, s slot) {
	if index < l.base || index >= l.end() {
		return
	}
	for uint64(len(l.slots)) <= index-l.base {
		l.slots = append(l.slots, slot{})
	}
	l.slots[index-l.base] = s
	switch s.state {
	case waiting:
		l.next = min(l.next, index)
	case done:
		l.doneEnd = max(l.doneEnd, index+1)
	}
}

// firstWaiting returns end or more if no slot is waiting.
func (l *lane) firstWaiting() uint64 {
	for l.next = max(l.next, l.base); l.next < l.end() && l.get(l.next).state != waiting; {
		l.next++
	}
	return l.next
}

// waiting appends the indexes of the first n slots that are waiting.
func (l *lane) waiting(indexes []uint64, n int) []uint64 {
	for i := l.firstWaiting(); i < l.end() && n > 0; i++ {
		if l.get(i).state == waiting {
			indexes = append(indexes, i)
			n--
		}
	}
	return indexes
}

// takable returns how many gets in a row, up to limit, would take only done slots.
func (l *lane) takable(limit int) int {
	n := 0
	for n < min(limit, len(l.slots)) && l.slots[n].state == done {
		n++
	}
	return n
}

// took records that our get returned the slot at pos. It returns that slot, and
// whether someone else had taken the ones before it.
func (l *lane) took(pos int) (s slot, rival bool) {
	rival = l.lose(l.at.offset(pos), l.wary && pos != 1) // a jump to the first slot is a reset
	s = l.get(l.base)
	l.drop(1)
	return s, rival
}

// observe takes in a status, and reports whether someone else has taken slots or
// reset the ring.
func (l *lane) observe(st Status) (rival bool) {
	switch {
	case l.at.Capacity == 0 || st.GetPos == l.at.GetPos:
	case st.GetPos == 0:
		rival = true
		l.forget()
	default:
		rival = l.lose(l.at.offset(st.GetPos)+1, l.wary)
	}
	if len(l.slots) > st.Unread {
		rival = true
		l.forget()
	}
	l.at, l.fresh = st, true
	return rival
}

// lose drops n slots that went without our seeing it, and reports whether our own
// unanswered gets cannot explain that.
func (l *lane) lose(n int, wary bool) (rival bool) {
	suspect := min(n, 4*l.doubt) // among several receivers, ours need not have run first
	switch {
	case n > max(l.at.Capacity/2, 4*maxRound): // the ring went backwards, as after a crash
		suspect = 0
	case wary:
		suspect = n
	}
	for i := range suspect {
		if s := l.get(l.base + uint64(i)); s.state != done {
			l.missed = append(l.missed, miss{s, l.at.pos(i)})
		}
	}
	rival = n > l.doubt
	l.doubt = max(l.doubt-n, 0)
	l.drop(n)
	return rival
}

func (l *lane) drop(n int) {
	if n == 0 {
		return
	}
	l.at.GetPos, l.at.Unread = l.at.pos(n-1), max(l.at.Unread-n, 0)
	l.base += uint64(n)
	if l.slots = l.slots[min(n, len(l.slots)):]; len(l.slots) == 0 {
		l.slots = nil
	}
}

// forget gives every slot a new index, and so makes them all wait.
func (l *lane) forget() {
	l.base = max(l.end(), l.doneEnd) + 1
	l.slots = nil
}

// recall makes the slots that are out wait again.
func (l *lane) recall() {
	for i, s := range l.slots {
		if s.state == out {
			l.set(l.base+uint64(i), slot{})
		}
	}
	for i := range l.missed {
		l.missed[i].slot = slot{}
	}
}

// overdue returns the index before which slots have kept done ones in the ring
// for too long, or 0.
func (l *lane) overdue(now time.Time) uint64 {
	if l.overtaken <= l.base {
		l.overtaken, l.overtakenAt = l.doneEnd, now
		return 0
	}
	if stuck := now.Sub(l.overtakenAt); stuck >= patience || stuck >= hurried && l.at.room() == 0 {
		return l.overtaken
	}
	return 0
}

// inTheWay returns up to limit of the slots before end that are not done. If
// thrifty, it leaves those whose move would free too few done ones.
func (l *lane) inTheWay(end uint64, limit int, thrifty bool) []uint64 {
	var indexes []uint64
	blockers, freed, worthwhile := 0, 0, 0
	for i := l.base; i < end; i++ {
		if l.get(i).state != done {
			if blockers++; len(indexes) < limit {
				indexes = append(indexes, i)
			}
		} else if freed++; !thrifty || blockers <= 16+2*freed {
			worthwhile = blockers
		}
	}
	return indexes[:min(worthwhile, len(indexes))]
}
