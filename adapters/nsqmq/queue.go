package nsqmq

import "slices"

// An arrival is a delivery and the feed that it came by.
type arrival struct {
	delivery
	feed *feed
}

// cost is the memory that a takes while it waits.
func (a *arrival) cost() int { return len(a.body) + 80 }

// A queue holds arrivals in order.
type queue struct {
	items []arrival
	head  int
	bytes int
}

func (q *queue) len() int { return len(q.items) - q.head }

func (q *queue) all() []arrival { return q.items[q.head:] }

func (q *queue) push(a arrival) {
	if len(q.items) == cap(q.items) && q.head >= len(q.items)/2 {
		q.compact()
	}
	q.items = append(q.items, a)
	q.bytes += a.cost()
}

func (q *queue) pop() arrival {
	a := q.items[q.head]
	q.items[q.head] = arrival{}
	q.bytes -= a.cost()
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return a
}

// discard removes what came by f.
func (q *queue) discard(f *feed) {
	q.compact()
	q.items = slices.DeleteFunc(q.items, func(a arrival) bool {
		if a.feed == f {
			q.bytes -= a.cost()
		}
		return a.feed == f
	})
}

func (q *queue) compact() { q.items, q.head = slices.Delete(q.items, 0, q.head), 0 }
