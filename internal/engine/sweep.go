package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
)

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
