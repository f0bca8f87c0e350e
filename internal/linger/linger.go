// Package linger lets a writer's batch grow while the program is short of
// processors. Go runs a woken writer ahead of the goroutines that would add to its
// batch, so a busy program with many bindings would otherwise make a system call
// for each message.
package linger

import (
	"runtime"
	"time"
)

const (
	enough  = 64 // items, beyond which a larger batch saves little
	longest = 3 * time.Millisecond

	// maxSkips is the most batches between two tries, while trying gains nothing.
	maxSkips = 255
)

// A Writer is the state of one writing goroutine. The zero value is ready to use.
type Writer struct {
	skips int // after the next try, should it fail
	left  int // until that try
}

// Linger lets other goroutines run for as long as that makes a small batch grow.
// It never sleeps, so with a processor to spare it returns at once.
func (w *Writer) Linger(size func() int) {
	if w.left > 0 {
		w.left--
		return
	}
	first := size()
	if first == 0 || first >= enough {
		return
	}
	began, latest, took := time.Now(), first, time.Duration(0)
	for before := 0; latest > before && latest < enough && took < longest; {
		runtime.Gosched()
		before, latest, took = latest, size(), time.Since(began)
	}
	// A try fails where each value waits for the one before, and where a yield is
	// slow because other goroutines compute.
	if latest <= first || took >= 2*longest {
		w.left, w.skips = w.skips, min(2*w.skips+1, maxSkips)
	} else {
		w.skips = 0
	}
}
