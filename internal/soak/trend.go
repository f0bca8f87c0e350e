package main

import (
	"fmt"
	"slices"
	"sync"
)

// Between the early and the late part of a run, a client may grow by this much.
const (
	heapSlack      = 12 << 20 // on top of half its early size; outages fill the send buffers, which are then kept
	goroutineSlack = 10
)

// usage is a client's live heap, in bytes, and its goroutines.
type usage struct{ heap, goroutines int }

func (u usage) String() string {
	return fmt.Sprintf("%.1f MiB and %d goroutines", float64(u.heap)/(1<<20), u.goroutines)
}

func (u usage) outgrew(early usage) bool {
	return u.heap > early.heap*3/2+heapSlack || u.goroutines > early.goroutines+goroutineSlack
}

// trend is the samples of one client, in order. It is safe for concurrent use.
type trend struct {
	mu      sync.Mutex
	samples []usage
	ended   bool
}

func (t *trend) add(u usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.samples = append(t.samples, u)
	}
}

// end ignores later samples. An idle client is smaller than a busy one, which could hide its growth.
func (t *trend) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
}

// earlyAndLate sums up the quarter that follows a tenth of warming up, and the last quarter.
func (t *trend) earlyAndLate() (early, late usage, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := len(t.samples)
	if n < 20 {
		return usage{}, usage{}, false
	}
	return typical(t.samples[n/10:][:n/4]), typical(t.samples[n-n/4:]), true
}

// typical looks past outages, which fill buffers and end goroutines: it takes the lower quartile of the heap and the
// upper quartile of the goroutines. A leak raises both.
func typical(samples []usage) usage {
	var heaps, goroutines []int
	for _, s := range samples {
		heaps, goroutines = append(heaps, s.heap), append(goroutines, s.goroutines)
	}
	slices.Sort(heaps)
	slices.Sort(goroutines)
	return usage{heaps[len(samples)/4], goroutines[len(samples)*3/4]}
}
