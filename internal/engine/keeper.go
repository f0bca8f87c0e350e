package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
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

// checkReader acts on a reader that has left messages waiting for too long.
func (in *Inbox[M]) checkReader(now time.Duration) {
	waiting, holding, oldest := in.ledger.count[unread], in.ledger.count[held], in.tray.oldest()
	if in.cfg.Relay != nil {
		waiting, holding = waiting+holding, 0
		if oldest == nil && waiting > 0 {
			oldest = in.ledger.all[0]
		}
	}
	if in.stopping {
		if holding > 0 {
			in.lastTake = now
		}
		if waiting > 0 && !in.dropping && now-in.lastTake >= readerPatience {
			in.strand()
		}
		return
	}
	if !in.cfg.Traits.Stored || oldest == nil {
		return
	}
	if now-oldest.offered >= Limit(in.pacer.Patience(oldest.ID, waiting, holding), in.cfg.Traits.MaxHold/4) {
		in.pacer.HandedBack(now, oldest.ID)
		in.handBack()
	}
}

// handBack releases what is unread, so that other receivers can have it.
func (in *Inbox[M]) handBack() {
	unread := in.tray.withdraw(in.take)
	if in.cfg.Relay != nil {
		// The relay's message is the oldest, so it goes first. The relay may be
		// handing it over just now, which at worst delivers it twice.
		for _, d := range slices.Clone(in.ledger.all) {
			if d.state == held {
				in.release(d)
			}
		}
		in.recall.Raise()
	}
	for _, m := range unread {
		in.release(m.delivery())
	}
}

func (in *Inbox[M]) release(d *Delivery) {
	in.remember(d, d.deliveries)
	in.finish(d, adapters.Release, 0, endClosed)
}

// remember notes how many of a message's deliveries were our own hand-backs. If
// it returns with a count above counted, that is one more.
func (in *Inbox[M]) remember(d *Delivery, counted int32) {
	if d.ID == "" || d.deliveries == 0 {
		return
	}
	if in.spared == nil || len(in.spared) > 2*in.cfg.MaxInFlight {
		in.spared = map[string]handBack{} // the rest went to other receivers
	}
	in.spared[d.ID] = handBack{counted, d.spared}
}

// expire takes requests off the channel whose callers have stopped waiting.
func (in *Inbox[M]) expire(now time.Duration) {
	in.nextExpiry = agenda.Never
	if in.tray.closed {
		return
	}
	expired := 0
	for _, m := range in.tray.withdraw(in.take) {
		d := m.delivery()
		if at := in.expiry(d); at > now {
			in.nextExpiry = min(in.nextExpiry, at)
			in.tray.queued.Push(m)
		} else {
			in.finish(d, adapters.Ack, 0, endExpired)
			expired++
		}
	}
	if expired > 0 {
		in.emitLater(Event{Kind: Dropped, Count: expired, Err: errExpired})
	}
}

func (in *Inbox[M]) sweepEvery() time.Duration {
	every := min(time.Second, in.cfg.MaxHold/20)
	if in.lease > 0 {
		every = min(every, in.lease/6)
	}
	return max(every, minPoll)
}

// sweep renews leases and enforces the limits on holding. Doing so for all
// deliveries at once spares each a timer, and Ack a look at the clock.
func (in *Inbox[M]) sweep(now time.Duration) {
	in.nextSweep = agenda.Never
	var forgotten *Delivery
	count := 0
	for _, d := range slices.Clone(in.ledger.all) {
		if d.leased && in.lease > 0 && now-d.renewed >= in.lease/3 {
			d.renewed = now
			in.post(adapters.Outcome{Token: d.token, Op: adapters.Extend})
		}
		switch {
		case d.state == unread || d.state == held && in.cfg.Relay != nil:
			if limit := in.cfg.Traits.MaxHold; !in.cfg.Traits.Stored && limit > 0 && now-d.arrived > limit/4 {
				in.detach(d)
			}
		case in.expiry(d) <= now:
			in.interrupt(d, endExpired)
			in.finish(d, adapters.Ack, 0, endExpired)
			in.emitLater(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errUnanswered})
		case d.state != held:
		case d.since == 0 || d.shelved.Load():
			d.since = now
		case now-d.since >= in.cfg.MaxHold:
			in.overdue(d)
		case now-d.since >= in.cfg.MaxHold/20 && !d.warned:
			d.warned, forgotten = true, d
			count++
		}
	}
	if count > 0 {
		in.emitLater(Event{Kind: Warning, Name: forgotten.Name, ID: forgotten.ID, Count: count, Err: fmt.Errorf(
			"held for %v without being settled; is an Ack or a Reply missing? The limit is %v (WithMaxHold)",
			in.cfg.MaxHold/20, in.cfg.MaxHold)})
	}
}

// overdue takes a delivery from a program that has held it for too long.
func (in *Inbox[M]) overdue(d *Delivery) {
	in.ledger.move(d, settling)
	d.end(endOverdue)
	cause := fmt.Errorf("%w: the limit is %v (WithMaxHold)", ErrHeldTooLong, in.cfg.MaxHold)
	in.later = append(in.later, func() {
		if in.serves() {
			d.Refuse(CodeFailed, cause.Error(), cause)
		} else {
			d.Resolve(Verdict{Action: Retry, Cause: cause})
		}
	})
}
