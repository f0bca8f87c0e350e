package engine

import (
	"time"

	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/prefetch"
)

// While messages are unread, the keeper looks this often for a reader that takes
// them without settling any. Otherwise it sleeps.
const (
	minPoll = time.Millisecond
	maxPoll = 100 * time.Millisecond
)

// take records that the reader has a delivery.
func (in *Inbox[M]) take(d *Delivery) {
	in.ledger.move(d, held)
	d.since = 0
	in.took++
}

// observe brings the ledger up to date with the reader.
func (in *Inbox[M]) observe() {
	if !in.dropping {
		in.tray.taken(in.take)
	}
}

// feed fills the channel, as far as the reader may hold more.
func (in *Inbox[M]) feed() {
	in.observe()
	if in.tray.queued.Len() > 0 {
		in.tray.offer(in.cfg.MaxInFlight - (len(in.ledger.all) - in.tray.queued.Len()))
		in.observe()
	}
	if !in.crowded() {
		in.room.open()
	}
}

// review follows any change: it feeds the reader, sizes the window and sets the alarm.
func (in *Inbox[M]) review(now time.Duration) {
	oldest := in.tray.oldest()
	in.feed()
	if in.took > 0 {
		if oldest != nil {
			in.pacer.Waited(now, now-max(in.lastTake, oldest.offered))
		}
		in.lastTake, in.poll = now, minPoll
	}
	in.pacer.Worked(now, in.took, in.settled)
	in.took, in.settled = 0, 0

	due := min(in.ledger.timers.Next(), in.nextExpiry)
	if in.stopping {
		in.windDown()
	} else if in.subscribed && in.cfg.Traits.Acks {
		inUse, local := in.ledger.leased-in.ledger.ahead, len(in.ledger.all)-in.ledger.leased
		if window := in.pacer.Window(now, inUse, in.cfg.MaxInFlight-local); window != in.window {
			in.window = window
			in.writer.Raise()
		}
		if !in.pacer.Steady(now, inUse) {
			due = min(due, now+prefetch.Settle/2)
		}
	}
	if in.ledger.count[unread] > 0 || in.cfg.Relay != nil && in.ledger.count[held] > 0 {
		due = min(due, now+in.poll)
	}
	if len(in.ledger.all) > 0 && in.nextSweep == agenda.Never {
		in.nextSweep = now + in.sweepEvery()
	}
	in.alarm.by(now, min(due, in.nextSweep))
}

// tick does what has come due.
func (in *Inbox[M]) tick() {
	now := in.conn.now()
	in.mu.Lock()
	defer in.unlock()
	in.alarm.rang()
	in.poll = min(2*in.poll, maxPoll)
	in.review(now)
	for _, d := range in.ledger.timers.Take(now) {
		in.wake(d)
	}
	if now >= in.nextExpiry {
		in.expire(now)
	}
	if now >= in.nextSweep {
		in.sweep(now)
	}
	in.checkReader(now)
	in.alarm.rang()
	in.review(now)
}
