package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// readerPatience is how long a stopping inbox, whose unread messages exist
// nowhere else, waits for a sign of life from a reader that holds nothing.
const readerPatience = time.Second

var (
	errUnread    = errors.New("the binding closed before they were read, and the broker keeps no copy")
	errUnsettled = errors.New("the binding closed before it was settled, and the broker keeps no copy")
	errStranded  = errors.New("nobody is reading, so they stay on the closed channel; the broker keeps no copy")
)

// Stop ends intake, for the given reason if that is an error. Stored messages
// that are unread go back to the broker, and others still go to the reader.
func (in *Inbox[M]) Stop(why error) {
	in.mu.Lock()
	defer in.unlock()
	in.stop(why)
}

func (in *Inbox[M]) stop(why error) {
	if in.stopping {
		return
	}
	in.fail(why)
	in.stopping = true
	in.retire()
	in.writer.Raise()
	in.recall.Raise()
	now := in.conn.now()
	in.lastTake = now
	if in.cfg.Traits.Stored {
		in.withdraw()
	}
	for _, d := range slices.Clone(in.ledger.all) {
		if d.state == parked {
			in.unpark(d)
		}
	}
	in.review(now)
}

// withdraw takes back what is unread, for good.
func (in *Inbox[M]) withdraw() {
	unread := in.tray.withdraw(in.take)
	for _, m := range unread {
		in.discard(m.delivery())
	}
	if len(unread) > 0 && !in.cfg.Traits.Stored {
		in.emitLater(Event{Kind: Dropped, Count: len(unread), Err: errUnread})
	}
}

// discard lets go of a delivery that the program will not see. While stopping, it
// is released only once nothing more can arrive, or it would come straight back.
func (in *Inbox[M]) discard(d *Delivery) {
	if in.cfg.Traits.Stored && in.stopping && in.subscribed {
		in.ledger.move(d, returning)
		in.leaving = append(in.leaving, d)
	} else {
		in.finish(d, in.giveBack(), 0, endClosed)
	}
}

// giveBack is the outcome for a delivery that we will not work on.
func (in *Inbox[M]) giveBack() adapters.Op {
	if in.cfg.Traits.Stored {
		return adapters.Release
	}
	return adapters.Ack
}

// releaseLeaving hands back what was discarded, in the order that it came, which
// is the order that some brokers deliver it in again.
func (in *Inbox[M]) releaseLeaving() {
	slices.SortFunc(in.leaving, func(a, b *Delivery) int { return int(int32(a.serial - b.serial)) })
	for _, d := range in.leaving {
		if d.state == returning {
			in.finish(d, adapters.Release, 0, endClosed)
		}
	}
	in.leaving = nil
}

// strand gives up on a reader that has stopped reading. What is on the channel
// stays there, in case it comes back.
func (in *Inbox[M]) strand() {
	if in.cfg.Relay != nil {
		in.withdraw()
	}
	in.dropping = true
	in.recall.Raise()
	left, lost := in.tray.offered.Len(), in.tray.queued.Len()
	for in.tray.offered.Len() > 0 {
		d := in.tray.offered.Pop().delivery()
		in.finish(d, adapters.Ack, 0, nil)
		d.state = stranded
		d.forgotten.Store(true)
	}
	for in.tray.queued.Len() > 0 {
		in.discard(in.tray.queued.Pop().delivery())
	}
	if left > 0 {
		in.emitLater(Event{Kind: Warning, Count: left, Err: errStranded})
	}
	if lost > 0 {
		in.emitLater(Event{Kind: Dropped, Count: lost, Err: errUnread})
	}
}

// abandon stops waiting for the reader and for what it holds.
func (in *Inbox[M]) abandon() {
	in.stop(nil)
	if in.abandoned {
		return
	}
	if !in.dropping {
		in.withdraw()
	}
	in.abandoned, in.dropping = true, true
	in.recall.Raise()
	for _, d := range slices.Clone(in.ledger.all) {
		// A relay settles its message at once, and alone knows if it was handed over.
		if d.state != held || in.cfg.Relay != nil {
			continue
		}
		in.interrupt(d, endClosed)
		in.discard(d)
		if !in.cfg.Traits.Stored {
			in.emitLater(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errUnsettled})
		}
	}
	in.review(in.conn.now())
}

// force lets go of everything, and says how much that was.
func (in *Inbox[M]) force() {
	in.mu.Lock()
	defer in.unlock()
	if in.wasForced {
		return
	}
	in.wasForced = true
	in.observe()
	count := in.ledger.count[held] + in.ledger.count[settling]
	acks := in.unacked + countAcks(in.outcomes)
	in.forced(count+acks, fmt.Sprintf("messages unsettled: %d; acks unconfirmed: %d", count, acks))
	in.abandon()
	for _, d := range slices.Clone(in.ledger.all) {
		if d.state == settling && !in.cfg.Traits.Stored {
			in.emitLater(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errUnsettled})
		}
		in.finish(d, in.giveBack(), 0, endClosed)
	}
	in.review(in.conn.now())
}

// windDown takes a stopping inbox as far as it can go.
func (in *Inbox[M]) windDown() {
	if in.cfg.Traits.Stored || in.dropping || !in.fetching && in.tray.queued.Len() == 0 {
		in.tray.close()
	}
	if !in.tray.closed {
		return
	}
	if !in.fetching && (in.cfg.Relay == nil || in.ledger.count[held] == 0) {
		in.releaseLeaving()
	}
	if busy := in.ledger.count[unread] + in.ledger.count[held] + in.ledger.count[settling]; busy == 0 && !isClosed(in.idle) {
		close(in.idle)
	}
	if len(in.ledger.all) == 0 && !in.fetching {
		in.writer.Raise()
		in.keeper.Raise()
	}
}
