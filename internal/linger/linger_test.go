package linger

import (
	"testing"
	"testing/synctest"
	"time"
)

// A batch has each of its sizes in turn, and then stays at the last.
type batch struct {
	sizes []int
	yield time.Duration // how long each yield seems to take
	looks int
}

func (b *batch) size() int {
	if b.looks++; b.looks > 1 {
		time.Sleep(b.yield)
	}
	return b.sizes[min(b.looks, len(b.sizes))-1]
}

func TestLingersOnlyWhileThatPays(t *testing.T) {
	for name, c := range map[string]struct {
		batch
		yields int
	}{
		"nothing to write":     {batch{sizes: []int{0, 1}}, 0},
		"large already":        {batch{sizes: []int{64, 65}}, 0},
		"a lone message":       {batch{sizes: []int{1}}, 1},
		"grows, then stops":    {batch{sizes: []int{1, 2, 3}}, 3},
		"grows large":          {batch{sizes: []int{1, 30, 64, 90}}, 2},
		"runs out of time":     {batch{sizes: []int{1, 2, 3, 4, 5, 6}, yield: time.Millisecond}, 3},
		"the program computes": {batch{sizes: []int{1, 2, 3}, yield: 10 * time.Millisecond}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			if new(Writer).Linger(c.size); c.looks-1 != c.yields {
				t.Errorf("%s: %d yields, want %d", name, c.looks-1, c.yields)
			}
		})
	}
}

func TestFailedTriesGrowRareUntilOnePays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Writer
		tries := func(batches int, each batch) (n int) {
			for range batches {
				b := each
				if w.Linger(b.size); b.looks > 0 {
					n++
				}
			}
			return n
		}
		for _, useless := range []batch{{sizes: []int{1}}, {sizes: []int{1, 2}, yield: 10 * time.Millisecond}} {
			if n := tries(10_000, useless); n < 40 || n > 50 {
				t.Errorf("%+v: %d tries in 10,000 batches, want one in 256 or so", useless, n)
			}
			if n := tries(1000, batch{sizes: []int{1, 2}}); n < 1000-maxSkips {
				t.Errorf("%d tries in 1,000 batches that grow", n)
			}
		}
	})
}
