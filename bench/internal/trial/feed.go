package trial

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A feed hands out sequence numbers in runs, so that the clock and the
// receiver's progress are read once for many values.
type feed struct {
	next, limit atomic.Int64

	mu     sync.Mutex
	first  int64 // the number with which this stage began: the warm-up, or the rest
	count  int64 // of the stage, or 0 if it goes by the clock
	length time.Duration
	began  time.Time
	over   bool
	sentAt atomic.Int64 // of the lone value, since began

	_ [64]byte // keeps the receiver's counters off this cache line
}

const (
	longestRun = 256
	// A timed trial lets its sender get only this much further ahead than the
	// count of arrivals. Otherwise a short trial on a slow broker would spend
	// most of its time on a backlog made in its first milliseconds.
	headStart = 1024
)

func (f *feed) begin(length time.Duration, count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.first, f.count, f.length, f.over = f.next.Load(), int64(count), length, false
}

// Next returns the number of the next value to send, or false when enough have
// been sent. Before it waits for arrivals it calls idle, if that is not nil, to
// write out what the sender has buffered.
func (t *T) Next(idle func()) (int, bool) {
	f := &t.feed
	for {
		if seq := f.next.Load(); seq < f.limit.Load() {
			if f.next.CompareAndSwap(seq, seq+1) {
				return int(seq), true
			}
			continue
		}
		awaited, over := t.extend()
		if over {
			return 0, false
		}
		if awaited > 0 {
			if idle != nil {
				idle()
			}
			t.Await(int(awaited))
		}
	}
}

// Sent counts the numbers that Next has handed out.
func (t *T) Sent() int { return int(t.feed.next.Load()) }

// extend allows another run, or says how many arrivals to wait for first.
func (t *T) extend() (awaited int64, over bool) {
	f := &t.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	sent, arrived := f.limit.Load(), t.tally.count.Load()
	if f.next.Load() < sent {
		return 0, false
	}
	if sent == f.first {
		f.began = time.Now()
	}
	if f.over = f.over || t.enough(sent, arrived); f.over {
		return 0, true
	}

	run := min(1+(sent-f.first)/32, longestRun)
	if f.count > 0 {
		run = min(run, f.first+f.count-sent)
	}
	switch ahead := int64(t.Ahead); {
	case t.Pause > 0:
		if arrived < sent {
			return sent, false
		}
		time.Sleep(t.Pause)
		offbeat()
		f.sentAt.Store(int64(time.Since(f.began)))
		run = 1
	case ahead > 0:
		if f.count == 0 {
			ahead = min(ahead, headStart+arrived-f.first)
		}
		if sent-arrived >= ahead {
			return sent - ahead + max(1, ahead/8), false
		}
		run = min(run, ahead-(sent-arrived))
	}
	t.tally.expect(sent + run)
	f.limit.Store(sent + run)
	return 0, false
}

// offbeat waits for up to a millisecond, without a timer. The timers of an idle
// process fire together, so a send straight after one would always come just in
// time for a receiver that polls.
func offbeat() {
	wait := unix.NsecToTimeval(rand.N(time.Millisecond).Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &wait) // a signal only shortens it
}

// enough reports whether to stop: at the count, or when what was sent will
// arrive at about the planned time.
func (t *T) enough(sent, arrived int64) bool {
	f := &t.feed
	switch {
	case t.ctx.Err() != nil || sent > capacity-longestRun:
		return true
	case f.count > 0:
		return sent-f.first >= f.count
	case sent == f.first:
		return false
	}
	part := float64(time.Since(f.began)) / float64(f.length)
	return part >= 1 || t.Pause == 0 && part >= 0.5 && part*float64(sent-f.first) >= float64(arrived-f.first)
}
