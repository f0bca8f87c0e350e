// Package fifo is a first-in, first-out queue on a slice.
package fifo

// keep is the capacity that an empty queue may hold on to.
const keep = 8192

// A Queue has no lock. The zero value is empty.
type Queue[T any] struct {
	items []T
	head  int
}

// Len returns how many values it holds.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// All lends the values, oldest first.
func (q *Queue[T]) All() []T { return q.items[q.head:] }

// Front returns the oldest value. The queue must not be empty.
func (q *Queue[T]) Front() T { return q.items[q.head] }

// Push adds a value.
func (q *Queue[T]) Push(v T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, v)
}

// Pop removes and returns the oldest value. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	var zero T
	v := q.items[q.head]
	q.items[q.head] = zero
	if q.head++; q.head == len(q.items) {
		if q.items, q.head = q.items[:0], 0; cap(q.items) > keep {
			q.items = nil
		}
	}
	return v
}
