package httpsqs

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/internal/wakeup"
)

const (
	// One exchange reads up to maxRound messages, and aims at roundBytes.
	maxRound   = 1024
	roundBytes = 4 << 20

	// smallMessage is a size that costs less to read than a round trip does.
	smallMessage = 4 << 10

	// tick is the shortest pause that a timer keeps to in an idle process.
	tick = time.Millisecond

	// After a message, polls follow one another for spinFor, which catches a quick
	// reply; any longer, and a trickle would keep the server busy. The queue counts
	// as busy for busyFor, and a status as fresh for freshFor.
	spinFor  = tick / 4
	busyFor  = 50 * time.Millisecond
	freshFor = 4 * tick

	// maxSpinning is how many of a connector's pollers may go without a pause. More
	// would take the server's one thread from those that have work for it.
	maxSpinning = 2
)

// A pace is the mean size of the messages last read, or 0 before any.
type pace int

func (p *pace) observe(messages, bytes int) {
	if messages > 0 {
		*p = pace(bytes/messages + 1)
	}
}

// round returns how many messages to ask for at once.
func (p pace) round() int {
	if p == 0 {
		return 8
	}
	return min(max(roundBytes/int(p), 1), maxRound)
}

// A poller spaces out looks at an empty queue.
type poller struct {
	longest time.Duration
	active  time.Time // when a message last came, or was expected
	timer   *time.Timer

	// Each poller that becomes active takes the next turn. Only the latest spin.
	turns *atomic.Uint64
	turn  uint64
}

func (c *connector) newPoller() poller {
	p := poller{longest: c.cfg.PollInterval, timer: time.NewTimer(c.cfg.PollInterval), turns: &c.turns, turn: c.turns.Add(1)}
	p.timer.Stop()
	p.stir(time.Now())
	return p
}

// stir notes that a message came, or is expected.
func (p *poller) stir(now time.Time) {
	if p.active = now; p.turns.Load() != p.turn {
		p.turn = p.turns.Add(1)
	}
}

// pause is a quarter of the time since the last message, so that polling adds at
// most that share to any wait. The longest pauses end on a common beat, which
// wakes the process once for all its idle receivers.
func (p *poller) pause(now time.Time) time.Duration {
	switch idle := now.Sub(p.active); {
	case idle < spinFor && p.turns.Load()-p.turn < maxSpinning:
		return 0
	case idle/4 < p.longest:
		return min(max(idle/4, tick), p.longest)
	}
	return p.longest - time.Duration(now.UnixNano())%p.longest
}

// guess reports whether to view the next slot before a status says that it is
// written. That saves a round trip when it is, and reads a stale message when not.
func (p *poller) guess(now time.Time, l *link) bool {
	return now.Sub(p.active) < busyFor && l.pace <= smallMessage
}

// sleep waits for d, wake or the end of ctx, and reports whether it was woken.
func (p *poller) sleep(ctx context.Context, d time.Duration, wake wakeup.Signal, l *link) bool {
	if d > busyFor {
		l.trim()
	}
	p.timer.Reset(d)
	defer p.timer.Stop()
	select {
	case <-wake:
		return true
	case <-p.timer.C:
	case <-ctx.Done():
	}
	return false
}
