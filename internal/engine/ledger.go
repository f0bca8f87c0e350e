package engine

import (
	"github.com/chanmq/chanmq/internal/agenda"
)

// A ledger lists unsettled deliveries and counts them by state. It has no lock.
type ledger struct {
	all    []*Delivery
	count  [gone + 1]int
	leased int // the broker awaits an outcome
	ahead  int // leased and unread
	bytes  int // of unread bodies
	timers agenda.Agenda[*Delivery]
}

func (l *ledger) add(d *Delivery, s state) {
	d.place, d.state = int32(len(l.all)), s
	l.all = append(l.all, d)
	l.tally(d, 1)
}

func (l *ledger) tally(d *Delivery, n int) {
	l.count[d.state] += n
	if d.state == unread {
		l.bytes += n * len(d.Body)
	}
	if d.leased {
		l.leased += n
		if d.state == unread {
			l.ahead += n
		}
	}
}

func (l *ledger) move(d *Delivery, s state) {
	l.tally(d, -1)
	d.state = s
	l.tally(d, 1)
}

// unlease records that the broker no longer awaits an outcome.
func (l *ledger) unlease(d *Delivery) {
	l.tally(d, -1)
	d.leased = false
	l.tally(d, 1)
}

func (l *ledger) remove(d *Delivery) {
	l.tally(d, -1)
	last := len(l.all) - 1
	l.all[d.place] = l.all[last]
	l.all[d.place].place = d.place
	l.all[last] = nil
	l.all = l.all[:last]
	if d.state == settling {
		d.forgotten.Store(true)
	}
	d.state, d.leased = gone, false
	if d.wait != nil {
		l.timers.Remove(&d.wait.item)
	}
}
