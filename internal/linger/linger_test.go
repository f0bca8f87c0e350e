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
}

// yields counts how often w yields for b.
func (b batch) yields(w *Writer) int {
	n := -1
	w.Linger(func() int {
		if n++; n > 0 {
			time.Sleep(b.yield)
		}
		return b.sizes[min(n, len(b.sizes)-1)]
	})
	return n
}

var (
	lone    = batch{sizes: []int{1}}
	growing = batch{sizes: []int{2, 3}}
	slow    = batch{sizes: []int{2, 3}, yield: 50 * time.Millisecond}
)

func TestLingersOnlyWhileThatPays(t *testing.T) {
	for name, c := range map[string]struct {
		batch
		want int
	}{
		"nothing to write":     {batch{sizes: []int{0, 1}}, 0},
		"a lone message":       {lone, 0},
		"large already":        {batch{sizes: []int{64, 65}}, 0},
		"does not grow":        {batch{sizes: []int{2}}, 1},
		"grows, then stops":    {batch{sizes: []int{2, 3, 4}}, 3},
		"grows large":          {batch{sizes: []int{2, 30, 64, 90}}, 2},
		"runs out of time":     {batch{sizes: []int{2, 3, 4, 5, 6, 7}, yield: time.Millisecond}, 3},
		"the program computes": {batch{sizes: []int{2, 3, 4}, yield: 10 * time.Millisecond}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := c.yields(new(Writer)); got != c.want {
				t.Errorf("%s: %d yields, want %d", name, got, c.want)
			}
		})
	}
}

func TestStopsSoonAfterABurst(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var w Writer
		growing.yields(&w)
		total := 0
		for range 100 {
			total += lone.yields(&w)
		}
		if total != patience {
			t.Errorf("%d yields for 100 lone messages, want %d", total, patience)
		}
	})
}

func TestGoesOnAfterSingleSlowYields(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var w Writer
		for i := range 3 {
			slow.yields(&w)
			if growing.yields(&w) == 0 {
				t.Errorf("no yield after pause %d", i+1)
			}
		}
	})
}

func TestRestsAfterTwoSlowYields(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var w Writer
		slow.yields(&w)
		slow.yields(&w)
		time.Sleep(4 * time.Second)
		if n := growing.yields(&w); n != 0 {
			t.Errorf("%d yields while it should rest", n)
		}
		time.Sleep(time.Second)
		if growing.yields(&w) == 0 {
			t.Error("no yield after the rest")
		}
	})
}
