package engine

import (
	"context"
	"errors"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

func (in *Inbox[M]) claim(d *Delivery, ack bool) bool {
	in.mu.Lock()
	defer in.unlock()
	if d.state == unread {
		in.feed()
	}
	switch {
	case d.state == stranded:
		d.state = gone
		return true
	case d.state != held:
		return false
	case ack:
		in.conn.report.acked.Add(1)
		in.settled++
		in.finish(d, adapters.Ack, 0, endSettled)
		in.settledOne()
	default:
		in.ledger.move(d, settling)
	}
	return true
}

// settledOne follows a settlement. It is cheaper than review, which is left to
// the writer and the keeper.
func (in *Inbox[M]) settledOne() {
	if in.tray.queued.Len() > 0 && in.tray.offered.Len() == 0 {
		in.feed()
	}
	if in.stopping {
		in.windDown()
	}
}

func (in *Inbox[M]) settle(d *Delivery, v Verdict) {
	if v.Action == Unforwarded {
		v.Action = in.blame(v.Cause)
	}
	switch v.Action {
	case Ack:
		if !d.forgotten.Load() { // counted first, since the ack may end a drain
			in.conn.report.acked.Add(1)
		}
		in.conclude(d, adapters.Ack, 0)
	case Retry:
		if wait, again := in.cfg.Schedule(d.Attempt); again {
			in.putOff(d, d.Attempt+1, time.Now().Add(max(wait, 0)), v.Cause)
		} else {
			in.reject(d, v.Cause)
		}
	case Reject:
		in.reject(d, v.Cause)
	case Postpone:
		in.postpone(d, max(v.Delay, 0))
	case Release:
		in.giveUp(d)
	case reply:
		in.reply(d, v.reply)
	}
}

// blame decides whether a send that failed costs its message an attempt.
func (in *Inbox[M]) blame(cause error) Action {
	in.mu.Lock()
	downstream := in.downstream
	in.mu.Unlock()
	shutdown := errors.Is(cause, ErrClosed)
	if downstream != nil {
		if err := downstream(); err != nil {
			shutdown = true
			in.Stop(err)
		}
	}
	if shutdown && in.cfg.Traits.Stored && in.wanted.Err() != nil {
		return Release
	}
	return Retry
}

func (in *Inbox[M]) values(d *Delivery) context.Context {
	if d.trace == nil {
		return in.parent
	}
	d.trace.begin.Do(func() {
		op := in.conn.operation(in.addr)
		op.Name, op.ID, op.Header, op.Size, op.Attempt = d.Name, d.ID, d.Header(), len(d.Body), d.Attempt
		ctx, done := in.conn.hooks.Receive(in.parent, op)
		d.trace.values, d.trace.done = context.WithoutCancel(ctx), done
	})
	return d.trace.values
}

// post queues an outcome for the session to write.
func (in *Inbox[M]) post(o adapters.Outcome) {
	if in.outcomes = append(in.outcomes, o); len(in.outcomes) == 1 {
		in.writer.Raise()
	}
}

// finish takes a delivery out of the ledger, tells the broker if it is waiting,
// and ends the delivery's context for the given reason, if any.
func (in *Inbox[M]) finish(d *Delivery, op adapters.Op, delay time.Duration, why *liveContext) {
	if d.leased {
		in.post(adapters.Outcome{Token: d.token, Op: op, Delay: delay})
	} else if in.cfg.Traits.Acks {
		in.writer.Raise() // the window has more room
	}
	in.ledger.remove(d)
	if why != nil {
		d.end(why)
	}
}

// interrupt tells the program and the Receive hook that a delivery is no longer theirs.
func (in *Inbox[M]) interrupt(d *Delivery, why *liveContext) {
	d.end(why)
	if d.trace != nil && d.state == held {
		in.later = append(in.later, func() { d.traced(why.cause) })
	}
}

// detach acks a delivery that the broker would not deliver again anyway, and
// keeps it in the process.
func (in *Inbox[M]) detach(d *Delivery) {
	if d.leased {
		in.post(adapters.Outcome{Token: d.token, Op: adapters.Ack})
		in.ledger.unlease(d)
	}
}

// conclude finishes a claimed delivery, and reports whether it was still ours.
func (in *Inbox[M]) conclude(d *Delivery, op adapters.Op, delay time.Duration) bool {
	in.mu.Lock()
	defer in.unlock()
	if d.state != settling {
		return false
	}
	if delete(in.spared, d.ID); op == adapters.Requeue && d.spared > 0 {
		in.remember(d, d.deliveries+1)
	}
	in.settled++
	in.finish(d, op, delay, endSettled)
	in.settledOne()
	return true
}

// giveUp lets go of a claimed delivery that the program never saw.
func (in *Inbox[M]) giveUp(d *Delivery) {
	in.mu.Lock()
	defer in.unlock()
	if d.state != settling {
		return
	}
	in.discard(d)
	if !in.cfg.Traits.Stored {
		in.emitLater(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errUnread})
	}
	in.settledOne()
}

// putOff has a claimed delivery come again at due, as the given attempt. cause
// is nil if it merely came early.
func (in *Inbox[M]) putOff(d *Delivery, attempt int, due time.Time, cause error) {
	retried := func() {
		if cause != nil {
			in.emit(Event{Kind: Retried, Name: d.Name, ID: d.ID, Attempts: d.Attempt, Err: cause})
		}
	}
	switch traits := in.cfg.Traits; {
	case !traits.Stored:
		if in.park(d, time.Until(due), &wait{attempt: attempt, cause: cause}) {
			retried()
		}
	case traits.Requeues:
		if in.conclude(d, adapters.Requeue, max(time.Until(due), 0)) {
			retried()
		}
	default:
		in.copyBack(d, attempt, due, retried)
	}
}

// postpone keeps a delivery here, unless the broker would take it back before the
// program had had its time with it.
func (in *Inbox[M]) postpone(d *Delivery, delay time.Duration) {
	traits := in.cfg.Traits
	if traits.Stored && traits.MaxHold > 0 && delay > traits.MaxHold-in.cfg.MaxHold-(in.conn.now()-d.arrived) {
		in.copyBack(d, d.Attempt, time.Now().Add(delay), func() {})
		return
	}
	in.park(d, delay, &wait{attempt: d.Attempt})
}
