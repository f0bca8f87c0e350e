package engine

import (
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// A handBack remembers a message that we released unread, so that its return
// does not count as an attempt.
type handBack struct{ deliveries, spared int32 }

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

// recognise returns how many of a message's deliveries were our own hand-backs.
func (in *Inbox[M]) recognise(m *adapters.Message) int32 {
	if m.Deliveries <= 1 {
		return 0
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	back, ok := in.spared[m.ID]
	if !ok {
		return 0
	}
	delete(in.spared, m.ID)
	return back.spared + min(max(int32(m.Deliveries)-back.deliveries, 0), 1)
}
