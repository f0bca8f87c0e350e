// Package agenda orders items by due time, so that one timer serves them all.
package agenda

import (
	"container/heap"
	"math"
	"time"
)

// Never is later than any due time.
const Never = time.Duration(math.MaxInt64)

// After returns now+d, or Never if that overflows.
func After(now, d time.Duration) time.Duration {
	if d > Never-now {
		return Never
	}
	return now + d
}

// An Item is owned by the caller, which may embed it, and is in one agenda at most.
type Item[T any] struct {
	Value T
	due   time.Duration
	place int // from 1; 0 while in no agenda
}

// An Agenda is a heap of items. The zero value is empty.
type Agenda[T any] struct{ items items[T] }

// Set adds an item, or moves it.
func (a *Agenda[T]) Set(it *Item[T], due time.Duration) {
	it.due = due
	if it.place == 0 {
		heap.Push(&a.items, it)
	} else {
		heap.Fix(&a.items, it.place-1)
	}
}

// Remove takes an item out, if it is in.
func (a *Agenda[T]) Remove(it *Item[T]) {
	if it.place != 0 {
		heap.Remove(&a.items, it.place-1)
	}
}

// Next returns the earliest due time, or Never.
func (a *Agenda[T]) Next() time.Duration {
	if len(a.items) == 0 {
		return Never
	}
	return a.items[0].due
}

// Take removes and returns, earliest first, the values that are due by now.
func (a *Agenda[T]) Take(now time.Duration) []T {
	var due []T
	for len(a.items) > 0 && a.items[0].due <= now {
		due = append(due, a.items[0].Value)
		heap.Pop(&a.items)
	}
	return due
}

// All returns the values, in no order.
func (a *Agenda[T]) All() []T {
	all := make([]T, len(a.items))
	for i, it := range a.items {
		all[i] = it.Value
	}
	return all
}

type items[T any] []*Item[T]

func (h *items[T]) Len() int           { return len(*h) }
func (h *items[T]) Less(i, j int) bool { return (*h)[i].due < (*h)[j].due }

func (h *items[T]) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i+1, j+1
}

func (h *items[T]) Push(x any) {
	it, _ := x.(*Item[T])
	*h = append(*h, it)
	it.place = len(*h)
}

func (h *items[T]) Pop() any {
	last := len(*h) - 1
	it := (*h)[last]
	(*h)[last], it.place = nil, 0
	*h = (*h)[:last]
	return it
}
