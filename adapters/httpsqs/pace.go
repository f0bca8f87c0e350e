package httpsqs

import (
	"context"
	"time"

	"github.com/chanmq/chanmq/internal/mailbox"
)

const (
	// One exchange reads up to maxRound messages, and aims at roundBytes.
	maxRound   = 1024
	roundBytes = 4 << 20

	// smallMessage is a size that costs less to read than a round trip does.
	smallMessage = 4 << 10

	// Polls follow one another for spinFor after a message, and the queue counts
	// as busy for busyFor.
	spinFor = time.Millisecond
	busyFor = 50 * time.Millisecond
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
}

func newPoller(longest time.Duration) poller {
	timer := time.NewTimer(longest)
	timer.Stop()
	return poller{longest: longest, active: time.Now().Add(-busyFor), timer: timer}
}

// pause is a quarter of the time since the last message, so that polling adds at
// most that share to any wait. The longest pauses end on a common beat, which
// wakes the process once for all its idle receivers.
func (p *poller) pause(now time.Time) time.Duration {
	switch idle := now.Sub(p.active); {
	case idle < spinFor:
		return 0
	case idle/4 < p.longest:
		return idle / 4
	}
	return p.longest - time.Duration(now.UnixNano())%p.longest
}

// guess reports whether to view the next slot before a status says that it is
// written. That saves a round trip when it is, and reads a stale message when not.
func (p *poller) guess(now time.Time, l *link) bool {
	return now.Sub(p.active) < busyFor && l.pace <= smallMessage
}

// sleep waits for d, wake or the end of ctx, and reports whether it was woken.
func (p *poller) sleep(ctx context.Context, d time.Duration, wake mailbox.Signal, l *link) bool {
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
