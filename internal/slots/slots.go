// Package slots keeps values under numbers that it hands out and reuses, which is
// several times cheaper than a map.
package slots

import "iter"

// A Table has no lock. The zero value is empty.
type Table[T comparable] struct {
	values []T // zero where free
	free   []uint64
}

// Len returns how many values it holds.
func (t *Table[T]) Len() int { return len(t.values) - len(t.free) }

// Add keeps v, which must not be the zero value, and returns its number.
func (t *Table[T]) Add(v T) (n uint64) {
	last := len(t.free) - 1
	if last < 0 {
		t.values = append(t.values, v)
		return uint64(len(t.values) - 1)
	}
	n, t.free = t.free[last], t.free[:last]
	t.values[n] = v
	return n
}

// Get returns the value with a number that is in use.
func (t *Table[T]) Get(n uint64) T { return t.values[n] }

// Remove frees a number that is in use.
func (t *Table[T]) Remove(n uint64) {
	var zero T
	t.values[n], t.free = zero, append(t.free, n)
}

// All yields the values in no useful order.
func (t *Table[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		var zero T
		for _, v := range t.values {
			if v != zero && !yield(v) {
				return
			}
		}
	}
}
