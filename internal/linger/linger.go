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

	// patience is how many tries in a row may gain nothing.
	patience = 4

	// Yields are slow while other goroutines compute. After two in a row, the writer
	// goes without for so many times as long. One may be a pause of the whole process.
	restFactor = 100
)

// A Writer is the state of one writing goroutine. The zero value is ready to use.
type Writer struct {
	tries     int  // that are left; none until items are seen to come together
	slow      bool // the last yield was
	restUntil time.Time
}

// Linger lets other goroutines run for as long as that makes a small batch grow.
// It never sleeps, so with a processor to spare it returns at once, and it does
// not yield at all while items come one by one.
func (w *Writer) Linger(size func() int) {
	first := size()
	if first > 1 {
		w.tries = patience
	}
	if w.tries == 0 || first == 0 || first >= enough {
		return
	}
	began := time.Now()
	if began.Before(w.restUntil) {
		return
	}
	latest, took := first, time.Duration(0)
	for before := 0; latest > before && latest < enough && took < longest; {
		runtime.Gosched()
		before, latest, took = latest, size(), time.Since(began)
	}
	wasSlow := w.slow
	w.slow = took >= 3*longest
	switch {
	case w.slow && wasSlow:
		w.tries, w.restUntil = 0, began.Add(restFactor*took)
	case latest > first:
		w.tries = patience
	default:
		w.tries--
	}
}
