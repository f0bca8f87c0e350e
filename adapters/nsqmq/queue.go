package nsqmq

import "github.com/chanmq/chanmq/internal/fifo"

// An arrival is a delivery and the feed that it came by.
type arrival struct {
	delivery
	feed *feed
}

// cost is the memory that a takes while it waits.
func (a *arrival) cost() int { return len(a.body) + 80 }

// A queue holds arrivals in order, and counts their cost.
type queue struct {
	items fifo.Queue[arrival]
	bytes int
}

func (q *queue) len() int { return q.items.Len() }

func (q *queue) push(a arrival) {
	q.items.Push(a)
	q.bytes += a.cost()
}

func (q *queue) pop() arrival {
	a := q.items.Pop()
	q.bytes -= a.cost()
	return a
}

// discard removes what came by f.
func (q *queue) discard(f *feed) {
	for range q.len() {
		if a := q.pop(); a.feed != f {
			q.push(a)
		}
	}
}
