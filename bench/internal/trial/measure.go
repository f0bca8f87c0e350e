package trial

import (
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A Result is what one trial measured, for this whole process: both ends, and
// no broker but the one in memory.
type Result struct {
	Count     int
	Elapsed   time.Duration
	CPU       time.Duration
	Allocs    uint64
	Latencies []time.Duration    // of each value, if the plan has a Pause
	Extra     map[string]float64 // from Record
}

// Rate returns values per second.
func (r Result) Rate() float64 { return float64(r.Count) / r.Elapsed.Seconds() }

// WarmUp has f send for the plan's Warm time, so that windows and buffers have
// grown before Measure. Its values are checked, but not counted.
func (t *T) WarmUp(f func()) {
	if t.Warm == 0 {
		return
	}
	t.feed.begin(t.Warm, 0)
	f()
	t.Await(t.Sent())
	t.feed.begin(t.Time, t.Count)
}

// Measure times f and the wait for every value sent to arrive.
func (t *T) Measure(f func()) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	cpu, start := t.CPU(), time.Now()
	f()
	t.Await(t.Sent())
	t.result.Elapsed, t.result.CPU = time.Since(start), t.CPU()-cpu
	runtime.ReadMemStats(&after)
	first := int(t.feed.first)
	t.result.Count, t.result.Allocs = t.Sent()-first, after.Mallocs-before.Mallocs

	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	if t.Pause > 0 {
		t.result.Latencies = slices.Clone(t.tally.latencies[first:])
	}
}

// Record adds a figure to the result. Call it from the goroutine that calls Measure.
func (t *T) Record(name string, value float64) {
	if t.result.Extra == nil {
		t.result.Extra = map[string]float64{}
	}
	t.result.Extra[name] = value
}

// CPU returns the user and system time that the process has used.
func (t *T) CPU() time.Duration {
	var usage syscall.Rusage
	t.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
