package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/linger"
	"github.com/chanmq/chanmq/internal/window"
)

const (
	// maxFlights is how many batches may await confirmation. Later messages
	// gather into larger batches meanwhile, which is what makes a burst cheap.
	// A full batch gains nothing by waiting, and a long link needs more.
	maxFlights     = 4
	maxFullFlights = 16

	// trimAfter is how often an idle writer gives its buffers back.
	trimAfter = 2 * time.Second
)

// A flight is a batch that was written and awaits confirmation.
type flight[V any] struct {
	batch *window.Batch[entry[V]]
	wait  func(context.Context) error
}

// serve publishes on one connection, through as many publishers as it takes. It
// returns nil once the outbox is closed and empty.
func (o *outbox[V]) serve(ctx context.Context, conn adapters.Conn) error {
	for stalls := 0; ; {
		pub, err := conn.Publisher(ctx, o.addr)
		if err != nil {
			return err
		}
		o.bound()
		before := o.waiting()
		suspect, err := o.pump(ctx, pub)
		_ = pub.Close(ctx) // whatever it was given has an outcome, or is in doubt already
		refusal := o.rewind(suspect, err)
		switch {
		case o.wanted.Err() != nil:
			return nil
		case adapters.Permanent(err):
			continue
		case err != nil:
			return err
		case o.waiting() != before:
			stalls = 0
		}
		if refusal != nil {
			o.emit(Event{Kind: Blocked, Err: refusal})
		}
		stalls++
		if !backoff.Sleep(ctx, backoff.Delay(stalls)) {
			return ctx.Err()
		}
	}
}

// waiting returns a number that changes when a message leaves the window.
func (o *outbox[V]) waiting() uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.window.Mark() - uint64(o.window.Len())
}

// pump writes batches while a second goroutine collects their confirmations. It
// returns when the outbox is finished, the broker wants a pause, or a flight
// fails; then suspect is its batch.
func (o *outbox[V]) pump(ctx context.Context, pub adapters.Publisher) (suspect *window.Batch[entry[V]], err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	flights := make(chan flight[V], maxFullFlights)
	var confirmer sync.WaitGroup
	confirmer.Go(func() {
		for f := range flights {
			if f.wait != nil {
				if err = f.wait(ctx); err != nil {
					suspect = f.batch
					cancel()
					return
				}
			}
			o.land(f.batch)
			o.wake.Raise()
		}
	})
	writeErr := o.write(ctx, pub, flights)
	close(flights)
	confirmer.Wait()
	if err == nil {
		err = writeErr
	}
	return suspect, err
}

func (o *outbox[V]) write(ctx context.Context, pub adapters.Publisher, flights chan<- flight[V]) error {
	trim := time.NewTimer(trimAfter)
	defer trim.Stop()
	var writer linger.Writer
	for wrote, armed := false, true; ctx.Err() == nil; {
		batch, alone, over := o.next()
		switch {
		case over:
			return nil
		case batch != nil:
			if wrote = true; o.stamp != nil {
				o.stamp(batch)
			}
			if wait := pub.Publish(ctx, batch.Messages); wait == nil && alone {
				o.land(batch)
			} else {
				flights <- flight[V]{batch, wait}
			}
			continue
		case wrote && !armed:
			trim.Reset(trimAfter)
			wrote, armed = false, true
		}
		select {
		case <-o.wake:
			writer.Linger(o.unwritten)
		case <-ctx.Done():
		case <-trim.C:
			if armed = false; !wrote {
				o.mu.Lock()
				o.window.Trim()
				o.mu.Unlock()
			}
		}
	}
	return ctx.Err()
}

func (o *outbox[V]) unwritten() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.window.Unwritten()
}

// next returns a batch to write, if there is one and it may fly, and whether it
// would be the only one flying. over says that this publisher's work is done.
func (o *outbox[V]) next() (batch *window.Batch[entry[V]], alone, over bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	flying, count := o.window.Flying(), o.window.Len()
	switch {
	case o.refusal != nil:
		return nil, false, flying == 0
	case flying >= maxFullFlights, flying >= maxFlights && !o.window.Brimming(), o.singles > 0 && flying > 0:
		return nil, false, false
	}
	batch = o.window.Next(o.singles > 0, wanted)
	if o.window.Len() < count {
		o.progressed()
	}
	return batch, flying == 0, o.closing && o.window.Len() == 0
}

// land gives each message of a confirmed batch its outcome, and keeps those that
// the broker has no room for yet.
func (o *outbox[V]) land(b *window.Batch[entry[V]]) {
	var refusal error
	sent := 0
	for i := range b.Messages {
		if b.Messages[i].Err == nil {
			sent++
		}
	}
	if !o.copies {
		o.conn.report.sent.Add(uint64(sent))
	}
	for i := range b.Messages {
		m, e := &b.Messages[i], &b.Entries[i]
		switch {
		case m.Err == nil:
			o.conclude(m, e, nil)
		case adapters.Permanent(m.Err):
			if o.handBack != nil {
				o.emit(Event{Kind: Unsent, Name: m.Name, ID: m.ID, Count: 1, Err: m.Err})
			}
			o.conclude(m, e, m.Err)
		default:
			refusal = m.Err
		}
	}

	o.mu.Lock()
	if refusal == nil {
		o.window.Land(b, nil)
		o.singles = min(max(o.singles-1, 0), o.window.Len())
	} else {
		o.window.Land(b, func(m *adapters.Message, _ *entry[V]) bool { return m.Err != nil && !adapters.Permanent(m.Err) })
		o.refusal = refusal
	}
	unblocked := o.blocked && o.refusal == nil && o.singles == 0
	o.blocked = o.blocked && !unblocked
	o.progressed()
	o.mu.Unlock()
	if unblocked {
		o.emit(Event{Kind: Unblocked})
	}
}

// rewind prepares to send again what a publisher left unconfirmed. Messages go
// singly after a permanent error, to find the one at fault, and after a refusal,
// so that none overtakes another. It returns a refusal that is news.
func (o *outbox[V]) rewind(suspect *window.Batch[entry[V]], err error) (news error) {
	o.mu.Lock()
	convicted := adapters.Permanent(err) && o.singles > 0 && len(suspect.Messages) == 1
	o.mu.Unlock()
	if convicted {
		suspect.Messages[0].Err = err
		o.land(suspect)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if doubtful := o.window.Rewind(); adapters.Permanent(err) && !convicted {
		o.singles = doubtful
	}
	if o.refusal != nil {
		o.singles = o.window.Len()
		if !o.blocked {
			news = fmt.Errorf("sends wait: %w", o.refusal)
		}
		o.refusal, o.blocked = nil, true
	}
	o.window.Filter(wanted)
	o.progressed()
	return news
}
