package trial

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// What can be wrong with the values that arrive.
var (
	ErrLost       = errors.New("lost")
	ErrDuplicated = errors.New("duplicated")
	ErrDamaged    = errors.New("damaged")
)

const (
	pageBits = 1 << 16
	capacity = 4096 * pageBits
)

// A tally has one bit for each value. Its pages are made as the sender reaches
// them: one large array would make the collector run less often.
type tally struct {
	pages [capacity / pageBits]atomic.Pointer[[pageBits / 64]atomic.Uint64]
	count atomic.Int64

	wakeAt atomic.Int64 // the lowest count that someone awaits, or 0

	mu        sync.Mutex
	wake      chan struct{}
	fault     error
	latencies []time.Duration
}

// expect makes room for the numbers below n, which grows by less than a page.
func (y *tally) expect(n int64) {
	if page := &y.pages[(n-1)/pageBits]; page.Load() == nil {
		page.Store(new([pageBits / 64]atomic.Uint64))
	}
}

// Arrive records that a value bearing the number seq was received, and whether
// the rest of it was as sent.
func (t *T) Arrive(seq int, intact bool) {
	y := &t.tally
	if !intact || seq < 0 || int64(seq) >= t.feed.limit.Load() {
		t.reject(seq, ErrDamaged)
		return
	}
	bit := uint64(1) << (seq % 64)
	if y.pages[seq/pageBits].Load()[seq%pageBits/64].Or(bit)&bit != 0 {
		t.reject(seq, ErrDuplicated)
		return
	}
	if t.Pause > 0 {
		took := time.Since(t.feed.began) - time.Duration(t.feed.sentAt.Load())
		y.mu.Lock()
		y.latencies = append(y.latencies, took)
		y.mu.Unlock()
	}
	count := y.count.Add(1)
	if at := y.wakeAt.Load(); at > 0 && count >= at {
		y.mu.Lock()
		defer y.mu.Unlock()
		if y.wake != nil {
			close(y.wake)
			y.wake = nil
			y.wakeAt.Store(0)
		}
	}
}

// reject keeps the fault as well as failing, for it counts even when the value
// comes after the measurement.
func (t *T) reject(seq int, why error) {
	y := &t.tally
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.fault == nil {
		y.fault = fmt.Errorf("value %d was %w", seq, why)
		t.Fail(y.fault)
	}
}

// Await waits for n arrivals. Like Must, it ends the goroutine if the trial fails.
func (t *T) Await(n int) {
	y := &t.tally
	for y.count.Load() < int64(n) {
		y.mu.Lock()
		if y.wake == nil {
			y.wake = make(chan struct{})
		}
		if at := y.wakeAt.Load(); at == 0 || int64(n) < at {
			y.wakeAt.Store(int64(n))
		}
		wake := y.wake
		y.mu.Unlock()
		if y.count.Load() >= int64(n) {
			return
		}
		select {
		case <-wake:
		case <-t.ctx.Done():
			t.Must(t.ctx.Err())
		}
	}
}

func (y *tally) verify(sent int) error {
	y.mu.Lock()
	defer y.mu.Unlock()
	if missing := sent - int(y.count.Load()); y.fault == nil && missing > 0 {
		return fmt.Errorf("%d of %d values were %w", missing, sent, ErrLost)
	}
	return y.fault
}
