package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// A callTable holds a client's pending calls. Whoever removes one ends it, so
// each ends exactly once.
type callTable struct {
	client *Binding
	empty  wakeup.Signal // the table is shut, and its last call has ended

	// open counts the calls that have been added and have not finished ending.
	open atomic.Int64

	mu     sync.Mutex
	calls  map[uint64]*Call
	timers agenda.Agenda[*Call]
	alarm  alarm
	lastID uint64
	limit  int
	room   gate
	shut   atomic.Bool // written under mu

	spareBytes int // guarded by mu
}

// add reports whether there is room for another call, or fails if the table is shut.
func (t *callTable) add(c *Call, now time.Duration) (room bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shut.Load() {
		return true, ErrClosed
	}
	t.lastID++
	c.table, c.id, c.timer.Value = t, t.lastID, c
	t.calls[c.id] = c
	t.open.Add(1)
	t.schedule(c, now, c.deadline)
	return len(t.calls) < t.limit, nil
}

func (t *callTable) schedule(c *Call, now, due time.Duration) {
	t.timers.Set(&c.timer, due)
	t.alarm.by(now, due)
}

// remove is called with mu held, and reports whether the call was still pending.
func (t *callTable) remove(c *Call) bool {
	if c.over.Swap(true) {
		return false
	}
	delete(t.calls, c.id)
	t.dropSpare(c)
	t.timers.Remove(&c.timer)
	t.room.open()
	return true
}

// release follows the end of a removed call.
func (t *callTable) release() {
	if t.open.Add(-1) == 0 && t.shut.Load() {
		t.empty.Raise()
	}
}

// full returns nil if there is room, or else a channel to wait on.
func (t *callTable) full() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.calls) < t.limit || t.shut.Load() {
		return nil
	}
	return t.room.wait()
}

// close takes no more calls.
func (t *callTable) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shut.Store(true)
	t.room.open()
	t.empty.Raise()
}

func (t *callTable) finished() bool { return t.shut.Load() && t.open.Load() == 0 }

// expire ends the calls whose time is up, and reports whether there were any. It
// returns the requests that are due to be sent again.
func (t *callTable) expire(now time.Duration) (expired bool, repeats []repeat) {
	t.mu.Lock()
	due := slices.DeleteFunc(t.timers.Take(now), func(c *Call) bool {
		request := t.wake(c, now)
		if request != nil {
			repeats = append(repeats, repeat{c, request})
		}
		return request != nil
	})
	for _, c := range due {
		t.remove(c)
	}
	t.alarm.rang()
	t.alarm.by(now, t.timers.Next())
	t.mu.Unlock()
	for _, c := range due {
		c.end(ErrTimeout)
	}
	slices.SortFunc(repeats, func(a, b repeat) int { return cmp.Compare(a.call.id, b.call.id) })
	return len(due) > 0, repeats
}
