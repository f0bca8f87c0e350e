// Package backoff spaces out attempts to reach a broker.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	first = 20 * time.Millisecond
	limit = 2 * time.Second
)

// Delay is the wait after the given number of failures in a row, from 1. It
// doubles up to two seconds, and its upper half is random so that clients that
// failed together do not return together.
func Delay(failures int) time.Duration {
	d := min(first<<min(max(failures-1, 0), 16), limit)
	return d/2 + rand.N(d/2)
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return true
	case <-ctx.Done():
		return false
	}
}
