package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
)

var errNotDue = errors.New("the binding closed before it was due, and the broker keeps no copy")

// A wait is why a delivery is parked.
type wait struct {
	item    agenda.Item[*Delivery]
	attempt int   // to offer it as; 0 to release it instead
	cause   error // if the program failed it
}

// park sets a timer for a claimed delivery, and reports whether it did.
func (in *Inbox[M]) park(d *Delivery, delay time.Duration, w *wait) bool {
	now := in.conn.now()
	in.mu.Lock()
	defer in.unlock()
	if d.state != settling {
		if !in.cfg.Traits.Stored {
			in.cutShort(d, w)
		}
		return false
	}
	d.end(endSettled)
	d.wait, w.item.Value = w, d
	in.settled++
	in.ledger.move(d, parked)
	in.ledger.timers.Set(&w.item, agenda.After(now, delay))
	if !in.cfg.Traits.Stored {
		in.detach(d)
	}
	if in.stopping {
		in.unpark(d)
	}
	in.review(now)
	return d.state == parked
}

// unpark cuts a wait short, since shutdown does not sit it out.
func (in *Inbox[M]) unpark(d *Delivery) {
	in.ledger.timers.Remove(&d.wait.item)
	if in.cfg.Traits.Stored {
		in.discard(d)
		return
	}
	in.ledger.move(d, settling)
	in.cutShort(d, d.wait)
}

// cutShort ends a wait for which the broker keeps no copy.
func (in *Inbox[M]) cutShort(d *Delivery, w *wait) {
	if w.cause != nil {
		in.later = append(in.later, func() {
			in.reject(d, fmt.Errorf("the binding closed before the retry was due: %w", w.cause))
		})
		return
	}
	if d.state == settling {
		in.finish(d, adapters.Ack, 0, endClosed)
	}
	in.emitLater(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errNotDue})
}

// wake ends a wait. The message is decoded afresh, since the program has spent
// its one settlement on the last and may have changed its value.
func (in *Inbox[M]) wake(old *Delivery) {
	if old.wait.attempt == 0 {
		in.finish(old, adapters.Release, 0, endClosed)
		return
	}
	in.ledger.move(old, settling)
	in.later = append(in.later, func() {
		parcel := old.Parcel
		parcel.Attempt = old.wait.attempt
		m, err := in.cfg.Decode(&parcel, parcel.Header())
		if err != nil {
			in.reject(old, err)
			return
		}
		in.adopt(m.delivery(), &parcel)
		in.reoffer(old, m)
	})
}

func (in *Inbox[M]) reoffer(old *Delivery, m M) {
	now := in.conn.now()
	in.mu.Lock()
	defer in.unlock()
	switch d := m.delivery(); {
	case old.state != settling:
	case in.stopping:
		in.unpark(old)
	default:
		d.token, d.leased, d.arrived, d.renewed = old.token, old.leased, old.arrived, old.renewed
		d.serial, d.deliveries, d.spared, d.offered = old.serial, old.deliveries, old.spared, now
		in.ledger.remove(old)
		in.ledger.add(d, unread)
		in.tray.queued.Push(m)
	}
	in.review(now)
}
