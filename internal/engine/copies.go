package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

// refusedWait is how long a delivery stays with us after its copy was refused,
// so that it does not come round again at full speed.
const refusedWait = 20 * time.Second

// A consequence is a copy or a reply. Its delivery is acked once it is confirmed.
type consequence[M Carrier] struct {
	in        *Inbox[M]
	d         *Delivery
	confirmed func()      // may be nil
	refused   func(error) // nil for a reply
}

// Wanted is false once the broker has the original back.
func (c *consequence[M]) Wanted(*adapters.Message) bool { return !c.d.forgotten.Load() }

func (c *consequence[M]) Sent(m *adapters.Message, err error) {
	switch {
	case err == nil:
		c.in.conclude(c.d, adapters.Ack, 0)
		if c.confirmed != nil {
			c.confirmed()
		}
	case c.refused != nil:
		c.refused(err)
	default:
		c.in.replyRefused(c.d, m, err)
	}
}

// send posts a consequence without waiting. The deliveries in flight bound how
// many there can be.
func (in *Inbox[M]) send(to adapters.Address, m *adapters.Message, c *consequence[M]) {
	out, err := in.outbox(to)
	if err == nil {
		_, err = out.post(m, entry[struct{}]{waiter: c})
	}
	if err != nil {
		c.Sent(m, err)
	}
}

// outbox returns the outbox for an address. It is started on first use, so that a
// program that may only read needs no other permission until it fails a message.
func (in *Inbox[M]) outbox(to adapters.Address) (*outbox[struct{}], error) {
	in.outboxMu.Lock()
	defer in.outboxMu.Unlock()
	if in.outboxes == nil {
		return nil, ErrClosed
	}
	if out := in.outboxes[to]; out != nil {
		return out, nil
	}
	traits, err := in.conn.Check(to)
	if err != nil {
		return nil, err
	}
	out := newOutbox[struct{}](newSession(in.ctx, in.conn, to), traits, in.cfg.MaxInFlight)
	out.name = cmp.Or(to.Name, in.name) // replies go to many names
	in.outboxes[to], out.copies = out, to.Kind != adapters.Inbox
	in.helpers.Go(func() {
		_ = out.run() // each message is told
		out.retire()
		in.outboxMu.Lock()
		defer in.outboxMu.Unlock()
		delete(in.outboxes, to)
	})
	return out, nil
}

func (in *Inbox[M]) closeOutboxes() {
	in.outboxMu.Lock()
	outboxes := in.outboxes
	in.outboxes = nil
	in.outboxMu.Unlock()
	for _, out := range outboxes {
		out.close()
	}
	in.helpers.Wait()
}

// copyOf returns a message that carries p and a record to an address.
func copyOf(p *Parcel, to adapters.Address, traits adapters.Traits, rec *record.Record) *adapters.Message {
	m := &adapters.Message{Name: p.Name, ID: p.ID, Body: p.Body}
	if to.Kind == adapters.Queue {
		m.Name = to.Name
	}
	if to.Kind != adapters.Queue || p.Name != to.Name {
		rec.Name = p.Name
	}
	if traits.Dedupes {
		m.ID, rec.ID = "", p.ID
	}
	if m.Header = rec.Header(p.Header()); len(m.Header) == 0 {
		m.Header = nil
	}
	return m
}

// copyBack has a stored delivery come again by publishing a delayed copy.
func (in *Inbox[M]) copyBack(d *Delivery, attempt int, due time.Time, confirmed func()) {
	m := copyOf(&d.Parcel, in.addr, in.cfg.Traits, &record.Record{Attempt: attempt, NotBefore: due})
	m.Delay, m.ContentType = max(time.Until(due), 0), in.cfg.ContentType
	in.send(in.addr, m, &consequence[M]{in: in, d: d, confirmed: confirmed, refused: func(err error) {
		in.keep(d, "retry copy", err)
	}})
}

// reject moves a claimed delivery to the failure queue, or if there is none, into
// an event.
func (in *Inbox[M]) reject(d *Delivery, cause error) {
	if in.cfg.Failures.Name == "" || d.forgotten.Load() && !in.cfg.Traits.Stored {
		in.failed(d, cause)
		in.conclude(d, adapters.Ack, 0)
		return
	}
	in.file(d, cause, copyOf(&d.Parcel, in.cfg.Failures, in.cfg.Traits, &record.Record{
		Attempt: d.Attempt, Kind: in.addr.Kind.String(), Origin: in.addr.Name, Group: in.addr.Group,
		Cause: cause.Error(), FailedAt: time.Now(), Key: in.newKey(),
	}))
}

// file sends a copy to the failure queue. If its record takes it past the broker's
// size limit it goes without one, or it would come round for ever.
func (in *Inbox[M]) file(d *Delivery, cause error, m *adapters.Message) {
	to, recorded := in.cfg.Failures, len(m.Header) > len(d.headers)
	m.ContentType = in.cfg.ContentType
	in.send(to, m, &consequence[M]{in: in, d: d, confirmed: func() { in.failed(d, cause) }, refused: func(err error) {
		switch {
		case recorded && errors.Is(err, adapters.ErrTooLarge):
			in.file(d, fmt.Errorf("%w; it is too large to be stored with its ID and this cause", cause),
				&adapters.Message{Name: to.Name, Header: d.Header(), Body: d.Body})
		case in.cfg.Traits.Stored:
			in.keep(d, "copy for "+to.String(), err)
		default:
			in.failed(d, fmt.Errorf("%w; and %s refused it: %w", cause, to, err))
			in.conclude(d, adapters.Ack, 0)
		}
	}})
}

func (in *Inbox[M]) failed(d *Delivery, cause error) {
	in.emit(Event{Kind: Failed, Name: d.Name, ID: d.ID, Attempts: d.Attempt, Err: cause, Body: d.Body})
}

func (in *Inbox[M]) newKey() string {
	in.outboxMu.Lock()
	defer in.outboxMu.Unlock()
	return in.keys.next()
}

// keep leaves at the broker a delivery whose copy was refused.
func (in *Inbox[M]) keep(d *Delivery, what string, err error) {
	in.Warn(d, fmt.Errorf("its %s was refused, so the message stays where it is and will come again: %w", what, err))
	in.park(d, refusedWait, &wait{})
}
