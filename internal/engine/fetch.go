package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/prefetch"
	"github.com/chanmq/chanmq/internal/record"
)

// A fetcher's buffer starts small, for the sake of idle bindings, and doubles
// whenever it is filled.
const (
	minFetch = 8
	maxFetch = 256
)

var errExpired = errors.New("the request expired before it could be read")

// An arrival is a message on its way into the ledger.
type arrival[M Carrier] struct {
	msg M // zero if there is a problem
	d   *Delivery

	problem error
	due     time.Time // if it is to be put off
}

// fetch moves messages from the broker onto the channel until intake has stopped.
func (in *Inbox[M]) fetch(ctx context.Context, sub adapters.Subscription) error {
	buf := make([]adapters.Message, minFetch)
	var arrivals []arrival[M]
	parcel := new(Parcel)
	for {
		n, err := sub.Receive(ctx, buf)
		if err != nil {
			return in.endOfIntake(err)
		}
		bytes := 0
		for i := range n {
			bytes += len(buf[i].Body)
			arrivals = append(arrivals, in.unpack(&buf[i], parcel))
		}
		full := in.admit(arrivals, bytes)
		clear(arrivals)
		arrivals, *parcel, buf = arrivals[:0], Parcel{}, refit(buf, n)
		if full {
			if err := await(ctx, in.full); err != nil {
				return err
			}
		}
	}
}

// refit empties a buffer of which n were used, for the next Receive.
func refit(buf []adapters.Message, n int) []adapters.Message {
	if n == len(buf) && n < maxFetch && n*len(buf[0].Body) < 1<<20 {
		return make([]adapters.Message, 2*n)
	}
	clear(buf[:n])
	return buf
}

// unpack decodes a message, with no lock held.
func (in *Inbox[M]) unpack(m *adapters.Message, p *Parcel) (a arrival[M]) {
	var rec record.Record
	if m.Header != nil {
		rec = record.Take(m)
	}
	spared := in.recognise(m)
	attempt := max(m.Deliveries-int(spared), 1)
	if !rec.NotBefore.IsZero() {
		// A broker that requeues may deliver a delayed message at once. Its first
		// delivery is always put off, so that the count is always one too high.
		requeues := in.cfg.Traits.Requeues && in.cfg.Traits.Stored
		if requeues && attempt == 1 || time.Until(rec.NotBefore) > 0 {
			a.due = rec.NotBefore
		}
		if requeues {
			attempt = max(attempt-1, 1)
		}
	}
	attempt += max(rec.Attempt-1, 0)
	*p = newParcel(m, attempt)
	if in.serves() {
		p.request = &request{replyTo: m.ReplyTo, correlationID: m.CorrelationID}
		if m.Timeout != 0 {
			p.request.deadline = time.Now().Add(m.Timeout)
		}
	}
	switch {
	case m.Timeout < 0 && in.serves():
		a.problem = errExpired
	case m.Err != nil:
		a.problem = fmt.Errorf("%w: %w", ErrDecode, m.Err)
	case a.due.IsZero():
		a.msg, a.problem = in.cfg.Decode(p, m.Header)
	}
	if a.problem == nil && a.due.IsZero() {
		a.d = a.msg.delivery()
	} else {
		a.d = new(Delivery)
	}
	in.adopt(a.d, p)
	a.d.token, a.d.leased = m.Token, in.cfg.Traits.Acks
	a.d.deliveries, a.d.spared = int32(m.Deliveries), spared
	return a
}

func (in *Inbox[M]) adopt(d *Delivery, p *Parcel) {
	d.Parcel, d.owner = *p, in
	if in.conn.hooks.Receive != nil {
		d.trace = new(trace)
	}
}

// admit enters arrivals in the ledger, and reports whether the fetcher should wait.
func (in *Inbox[M]) admit(arrivals []arrival[M], bytes int) (full bool) {
	in.conn.report.received.Add(uint64(len(arrivals)))
	now, dropped := in.conn.now(), 0
	in.mu.Lock()
	defer in.unlock()
	in.pacer.Arrived(len(arrivals), bytes)
	for i := range arrivals {
		a := &arrivals[i]
		d := a.d
		in.serial++
		d.serial, d.arrived, d.offered, d.renewed = in.serial, now, now, now
		switch {
		case in.dropping || in.tray.closed:
			in.ledger.add(d, returning)
			in.discard(d)
			dropped++
		case a.problem != nil || !a.due.IsZero():
			in.ledger.add(d, settling)
			problem, due := a.problem, a.due
			in.later = append(in.later, func() { in.divert(d, problem, due) })
		default:
			in.ledger.add(d, unread)
			in.tray.queued.Push(a.msg)
			in.nextExpiry = min(in.nextExpiry, in.expiry(d))
		}
	}
	if dropped > 0 && !in.cfg.Traits.Stored {
		in.emitLater(Event{Kind: Dropped, Count: dropped, Err: errUnread})
	}
	in.review(now)
	return in.crowded()
}

// divert deals with an arrival that is not for the reader.
func (in *Inbox[M]) divert(d *Delivery, problem error, due time.Time) {
	switch {
	case problem == nil:
		in.putOff(d, d.Attempt, due, nil)
	case errors.Is(problem, errExpired):
		in.conclude(d, adapters.Ack, 0)
		in.emit(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: problem})
	case in.serves():
		in.Warn(d, problem)
		in.reply(d, failureReply(CodeBadRequest, problem.Error()))
	default:
		in.reject(d, problem)
	}
}

// expiry returns when a request's caller stops waiting.
func (in *Inbox[M]) expiry(d *Delivery) time.Duration {
	if d.request == nil || d.request.deadline.IsZero() {
		return agenda.Never
	}
	return d.request.deadline.Sub(in.conn.epoch)
}

// crowded reports whether the fetcher should wait. A broker with acks keeps to
// its window; one without is left to buffer, and at last to drop.
func (in *Inbox[M]) crowded() bool {
	return !in.cfg.Traits.Acks && !in.dropping && (in.tray.queued.Len() >= trayCap || in.ledger.bytes >= prefetch.MaxBytes)
}

func (in *Inbox[M]) full() <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.crowded() {
		return nil
	}
	return in.room.wait()
}
