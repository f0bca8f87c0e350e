package natsmq

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// sharedBytes is what the standing pulls of one connection may bring in all,
	// and turnBytes what its large ones may.
	sharedBytes = 24 << 20
	turnBytes   = 16 << 20

	smallestPull = 1 << 10

	// turnExpiry keeps a large pull that finds nothing from holding up the rest.
	turnExpiry = 20 * time.Millisecond
)

// A downlink bounds what one connection's pulls can bring at once, since the
// server drops a client for which 64 MiB are waiting.
//
// An idle pull may be filled at any moment, so each puller gets an equal share.
// One whose next message does not fit its share waits for a turn, in which it
// makes a single pull of full size.
type downlink struct {
	pullers atomic.Int64

	mu      sync.Mutex
	turns   int // not taken
	waiting []*puller
}

// A turn is where a puller stands with its downlink.
type turn uint8

const (
	turnNone    turn = iota
	turnWanted       // once the open pulls have ended
	turnAwaited      // it is among the waiting
	turnGranted
	turnInUse // the pull is open
	turnOver  // and is yet to be passed on
)

// fullPull returns a size of pull that any message fits.
func fullPull(maxPayload int) int {
	const subjects = 8 << 10 // count toward a pull's bytes, but not the payload's
	return max(2<<20, maxPayload+subjects)
}

// share returns the most bytes for a pull made without a turn.
func (d *downlink) share() int {
	return max(sharedBytes/maxPulls/int(max(d.pullers.Load(), 1)), smallestPull)
}

// ask grants p a turn, or puts it among the waiting.
func (d *downlink) ask(p *puller) turn {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.turns > 0 {
		d.turns--
		return turnGranted
	}
	d.waiting = append(d.waiting, p)
	return turnAwaited
}

// pass ends a turn, and returns the puller that has it now, if any. The caller
// holds no puller's lock.
func (d *downlink) pass() *puller {
	d.mu.Lock()
	if len(d.waiting) == 0 {
		d.turns++
		d.mu.Unlock()
		return nil
	}
	next := d.waiting[0]
	d.waiting[0], d.waiting = nil, d.waiting[1:]
	d.mu.Unlock()

	next.mu.Lock()
	defer next.mu.Unlock()
	next.turn = turnGranted
	return next
}
