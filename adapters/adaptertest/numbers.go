package adaptertest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/chanmq/chanmq/bind"
)

// Most tests send numbered messages. A range of them includes from and stops
// short of to.

func (e *env) sendRange(s *bind.Sender[int], from, to int) {
	e.Helper()
	for n := from; n < to; n++ {
		put(e, s.C, n)
	}
	e.ok(s.Flush(e.ctx))
}

// fill sends a range from a connection of its own.
func (e *env) fill(address bind.Address[int], from, to int) {
	e.Helper()
	c := e.direct()
	e.sendRange(send(e, c, address), from, to)
	e.ok(c.Close())
}

// take waits for the next message, which must be this one, and does not settle it.
func (e *env) take(r *bind.Receiver[int], want int) *bind.Msg[int] {
	e.Helper()
	m := next(e, r.C)
	if m.Value != want {
		e.Fatalf("got message %d (attempt %d), want %d", m.Value, m.Attempt, want)
	}
	return m
}

// expectInOrder acks a range, and accepts nothing else meanwhile.
func (e *env) expectInOrder(r *bind.Receiver[int], from, to int) {
	e.Helper()
	for n := from; n < to; n++ {
		e.take(r, n).Ack()
	}
}

// expectOnce is expectInOrder for messages that may have lost their place.
func (e *env) expectOnce(r *bind.Receiver[int], from, to int) {
	e.Helper()
	seen := map[int]bool{}
	for range to - from {
		m := next(e, r.C)
		if m.Value < from || m.Value >= to || seen[m.Value] {
			e.Fatalf("got message %d (attempt %d), want each of %d to %d once", m.Value, m.Attempt, from, to-1)
		}
		seen[m.Value] = true
		m.Ack()
	}
}

// expectHandedBack acks a range that a receiver had prefetched, in order if the
// broker keeps it.
func (e *env) expectHandedBack(r *bind.Receiver[int], from, to int) {
	e.Helper()
	if e.target.Reorders {
		e.expectOnce(r, from, to)
	} else {
		e.expectInOrder(r, from, to)
	}
}

// expectEmpty checks that a stored address with no receiver has nothing to
// deliver: a message sent now is the first to arrive, and the last.
func (e *env) expectEmpty(address bind.Address[int]) {
	e.Helper()
	const marker = -1
	c, r, s := ends(e, address)
	e.ok(s.Publish(e.ctx, marker))
	e.take(r, marker).Ack()
	silent(e, r.C, moment)
	e.ok(c.Drain(e.ctx))
}

// A tally counts how often each number was seen. It is safe for concurrent use.
type tally struct {
	mu    sync.Mutex
	times map[int]int
}

func (t *tally) add(n int) (times int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.times == nil {
		t.times = map[int]int{}
	}
	t.times[n]++
	return t.times[n]
}

// handle is a handler that counts and acks.
func (t *tally) handle(_ context.Context, m *bind.Msg[int]) error {
	t.add(m.Value)
	return nil
}

func (t *tally) count(n int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.times[n]
}

func (t *tally) distinct() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.times)
}

// repeated lists the numbers that were seen more than once.
func (t *tally) repeated() []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.times)), func(n int) bool { return t.times[n] == 1 })
}

// consume acks and counts all that the receivers deliver, until they end.
func consume(receivers ...*bind.Receiver[int]) *tally {
	t := &tally{}
	for _, r := range receivers {
		async(func() error { return r.Each(1, t.handle) })
	}
	return t
}

// expectAll waits until a range has been seen, for as long as progress is made.
func (e *env) expectAll(t *tally, from, to int) {
	e.Helper()
	for n := from; n < to; n++ {
		for t.count(n) == 0 {
			before := t.distinct()
			if !within(patience, func() bool { return t.distinct() > before || t.count(n) > 0 }) {
				e.Fatalf("message %d never came; %d distinct ones did, and %d to %d are due", n, before, from, to-1)
			}
		}
	}
}

// expectAllOnce is expectAll where nothing excuses a duplicate.
func (e *env) expectAllOnce(t *tally, from, to int) {
	e.Helper()
	e.expectAll(t, from, to)
	time.Sleep(moment)
	if twice := t.repeated(); len(twice) > 0 {
		e.Fatalf("%d messages came more than once, first %d", len(twice), twice[0])
	}
}

func identity(n int) int { return n }

// padded returns n as a text of 1 KiB.
func padded(n int) string { return fmt.Sprintf("%01024d", n) }

func consumePadded(r *bind.Receiver[string]) *tally {
	got := &tally{}
	async(func() error {
		return r.Each(1, func(_ context.Context, m *bind.Msg[string]) error {
			n, err := strconv.Atoi(m.Value)
			if err == nil {
				got.add(n)
			}
			return err
		})
	})
	return got
}
