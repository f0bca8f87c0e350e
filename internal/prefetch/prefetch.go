// Package prefetch sizes a receiver's window from its reader's pace. It has no
// goroutine, lock or clock: times are offsets from any one origin.
package prefetch

import (
	"math"
	"time"
)

const (
	// MaxBytes is about how much body may wait for a reader.
	MaxBytes = 32 << 20

	// horizon is how much of the reader's work is fetched ahead. It must exceed
	// the link's round trip, or a fast reader would wait.
	horizon = 200 * time.Millisecond

	// Settle is how long a window must have been too large before it shrinks.
	// Resizing is costly on some brokers.
	Settle = 500 * time.Millisecond

	// A message waits for a reader this long before it is handed back. Handing
	// back counts as a delivery on some brokers, so the one message behind a
	// job in progress waits longer.
	patience     = 5 * time.Second
	busyPatience = 30 * time.Second
	mostPatience = 5 * time.Minute

	// rest is how long others get to take what was handed back.
	rest = 500 * time.Millisecond
)

// A Pacer follows one reader. The zero value is ready to use.
type Pacer struct {
	window int
	pace   float64 // messages finished within about the last horizon
	size   float64 // of a recent body
	at     time.Duration

	roomy      bool // the window has been too large since roomySince
	roomySince time.Duration
	restUntil  time.Duration

	pause     time.Duration // the longest that the reader lately left a message waiting
	pauseAt   time.Duration
	handedID  string // the oldest message of the last hand-back
	handBacks int    // of that message, since the reader last took any
}

// Arrived records the bodies of a batch.
func (p *Pacer) Arrived(count, bytes int) {
	if count > 0 {
		mean := float64(bytes) / float64(count)
		p.size = max(mean, p.size+(mean-p.size)*min(float64(count)/64, 0.5))
	}
}

// Worked records what the reader took and settled since the last call. Taking
// counts for less, since workers that start together take much and prove nothing.
func (p *Pacer) Worked(now time.Duration, taken, settled int) {
	p.pace *= math.Exp(float64(p.at-now) / float64(horizon))
	p.pace += float64(settled) + float64(taken)/4
	p.at = now
	if taken > 0 {
		p.handBacks = 0
	}
	if settled > 0 {
		p.restUntil = 0
	}
}

// Window returns the most deliveries that should be unsettled, given how many
// the reader holds.
func (p *Pacer) Window(now time.Duration, held, limit int) int {
	if now < p.restUntil {
		p.window = min(held, limit)
		return p.window
	}
	fits := max(int(MaxBytes/max(p.size, 1)), 1)
	ahead := min(max(int(p.pace), 1), fits)
	room := p.window - held
	roomy := room > 2*ahead
	if roomy && !p.roomy {
		p.roomySince = now
	}
	p.roomy = roomy
	if 2*room < ahead || room > 2*fits || roomy && now-p.roomySince >= Settle {
		p.window, p.roomy = held+ahead, false
	}
	p.window = max(min(p.window, limit), 0)
	return p.window
}

// Steady reports whether the window would stay as it is if nothing happened.
func (p *Pacer) Steady(now time.Duration, held int) bool {
	return now >= p.restUntil && p.window-held <= 2
}

// Waited records that the reader took a message that had waited so long.
func (p *Pacer) Waited(now, wait time.Duration) {
	if wait > p.pause || now-p.pauseAt > 4*p.pause {
		p.pause, p.pauseAt = wait, now
	}
}

// Patience is how long the oldest unread message may wait before all are handed
// back. It grows for a reader that is known to pause, and for a message that keeps
// coming back, since nobody else wants it.
func (p *Pacer) Patience(id string, unread, held int) time.Duration {
	base := patience
	if unread == 1 && held > 0 {
		base = busyPatience
	}
	if id == p.handedID {
		base = min(base<<min(2*p.handBacks, 8), mostPatience)
	}
	return max(base, 3*p.pause)
}

// HandedBack closes the window for a moment, and forgets the reader's pace.
func (p *Pacer) HandedBack(now time.Duration, id string) {
	if id != p.handedID {
		p.handedID, p.handBacks = id, 0
	}
	p.pace, p.window, p.restUntil = 0, 0, now+rest
	p.handBacks++
}
