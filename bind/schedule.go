package bind

import (
	"slices"
	"time"
)

// A Schedule says, for the attempt that just failed, counted from 1, how long the
// message waits before the next, or that it goes to the failure queue instead. It
// may be called from several goroutines at once.
type Schedule func(attempt int) (wait time.Duration, again bool)

// Delays retries once after each of the waits. With none, it never retries.
func Delays(waits ...time.Duration) Schedule {
	waits = slices.Clone(waits)
	return func(attempt int) (time.Duration, bool) {
		if attempt < 1 || attempt > len(waits) {
			return 0, false
		}
		return waits[attempt-1], true
	}
}

// Exponential waits first, then twice as long each time. The wait that would
// reach limit is cut to it, and is the last: Exponential(time.Second, 24*time.Hour)
// retries 18 times in two and a half days.
func Exponential(first, limit time.Duration) Schedule {
	var waits []time.Duration
	for wait := max(first, time.Millisecond); wait > 0 && wait < limit; wait *= 2 {
		waits = append(waits, wait)
	}
	return Delays(append(waits, limit)...)
}
