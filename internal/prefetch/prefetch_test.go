package prefetch_test

import (
	"testing"
	"time"

	"github.com/chanmq/chanmq/internal/prefetch"
)

const limit = 4096

// work has a reader settle n messages of a size, one every job, and returns the
// time, the last window, and how often the window changed.
func work(p *prefetch.Pacer, now time.Duration, n, size int, job time.Duration) (_ time.Duration, window, resizes int) {
	for range n {
		now += job
		p.Arrived(1, size)
		p.Worked(now, 1, 1)
		if w := p.Window(now, 1, limit); w != window {
			window = w
			resizes++
		}
	}
	return now, window, resizes
}

func TestWindowFollowsTheReader(t *testing.T) {
	for name, c := range map[string]struct {
		size     int
		job      time.Duration
		min, max int
	}{
		"slow":         {256, 300 * time.Millisecond, 2, 2},
		"moderate":     {256, 10 * time.Millisecond, 10, 30},
		"fast":         {256, 10 * time.Microsecond, limit, limit},
		"fast, 1 MiB":  {1 << 20, 10 * time.Microsecond, 16, 33},
		"fast, 64 MiB": {64 << 20, 10 * time.Microsecond, 2, 2},
	} {
		if _, window, resizes := work(new(prefetch.Pacer), 0, 20000, c.size, c.job); window < c.min || window > c.max || resizes > 14 {
			t.Errorf("%s: window %d after %d resizes; want %d to %d, after few", name, window, resizes, c.min, c.max)
		}
	}
}

func TestWindowShrinksWhenWorkChanges(t *testing.T) {
	var slowed, grew prefetch.Pacer
	now, _, _ := work(&slowed, 0, 20000, 256, time.Microsecond)
	if _, window, _ := work(&slowed, now, 10, 256, 300*time.Millisecond); window > 3 {
		t.Errorf("window %d for a reader that slowed down", window)
	}
	now, _, _ = work(&grew, 0, 20000, 256, time.Microsecond)
	if _, window, _ := work(&grew, now, 1, 1<<20, time.Microsecond); window > 33 {
		t.Errorf("window %d after the first large message", window)
	}
}

func TestAReaderThatHoldsAlwaysHasRoom(t *testing.T) {
	var p prefetch.Pacer
	for held := range limit {
		now := time.Duration(held) * time.Second
		p.Worked(now, 1, 0)
		if window := p.Window(now, held, limit); window <= held {
			t.Fatalf("window %d for a reader that holds %d", window, held)
		}
	}
}

func TestPatienceGrowsForAnUnwantedMessageAndAKnownPause(t *testing.T) {
	var p prefetch.Pacer
	want := func(patience time.Duration) {
		t.Helper()
		if got := p.Patience("a", 10, 0); got != patience {
			t.Errorf("patience %v, want %v", got, patience)
		}
	}
	want(5 * time.Second)
	p.HandedBack(5*time.Second, "a")
	want(20 * time.Second)
	if got := p.Patience("b", 10, 0); got != 5*time.Second {
		t.Errorf("patience %v for a message that was never handed back", got)
	}
	if p.Window(5*time.Second, 0, limit) != 0 || p.Window(6*time.Second, 0, limit) != 1 {
		t.Error("the window did not close for a moment, and then open to one")
	}
	p.Worked(7*time.Second, 1, 0)
	want(5 * time.Second)
	p.Waited(time.Minute, 20*time.Second)
	want(time.Minute)
}
