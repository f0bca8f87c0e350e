package httpsqs

// Status describes a queue, which is a ring of slots numbered from 1.
type Status struct {
	Name     string
	Capacity int // the number of slots; once the ring has wrapped, one stays free
	PutPos   int // the slot last written, or 0
	PutLap   int // 2 while PutPos has wrapped and GetPos has not, else 1
	GetPos   int // the slot last taken, or 0
	GetLap   int // always 1
	Unread   int
}

// pos returns the slot that is offset places behind the oldest unread one.
func (s *Status) pos(offset int) int { return (s.GetPos+offset)%s.Capacity + 1 }

// offset is the inverse of pos.
func (s *Status) offset(pos int) int {
	return ((pos-1-s.GetPos)%s.Capacity + s.Capacity) % s.Capacity
}

// holds reports whether the slot is unread.
func (s *Status) holds(pos int) bool { return pos >= 1 && s.offset(pos) < s.Unread }

// span returns the n slots that begin at offset.
func (s *Status) span(offset, n int) []int {
	slots := make([]int, n)
	for i := range slots {
		slots[i] = s.pos(offset + i)
	}
	return slots
}

// room returns how many more puts the queue accepts.
func (s *Status) room() int { return s.Capacity - s.Unread - min(s.GetPos, 1) }
