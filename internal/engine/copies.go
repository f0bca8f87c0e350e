package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

// The codes of the failures that a responder reports by itself. Package bind
// documents them.
const (
	CodeFailed     = "500"
	CodePanic      = "panic"
	CodeBadRequest = "bad-request"
	CodeBadReply   = "bad-reply"
	CodeTooLarge   = "too-large"
)

// refusedWait is how long a delivery stays with us after its copy was refused,
// so that it does not come round again at full speed.
const refusedWait = 20 * time.Second

var errUnanswered = errors.New("the caller stopped waiting before the reply was sent")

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
	in.outboxes[to] = out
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

// reject moves a claimed delivery to the failure queue, or if there is none, or
// no other place for it, into an event.
func (in *Inbox[M]) reject(d *Delivery, cause error) {
	failed := func(err error) {
		in.emit(Event{Kind: Failed, Name: d.Name, ID: d.ID, Attempts: d.Attempt, Err: err, Body: d.Body})
	}
	to := in.cfg.Failures
	if to.Name == "" || d.forgotten.Load() && !in.cfg.Traits.Stored {
		failed(cause)
		in.conclude(d, adapters.Ack, 0)
		return
	}
	m := copyOf(&d.Parcel, to, in.cfg.Traits, &record.Record{
		Attempt: d.Attempt, Kind: in.addr.Kind.String(), Origin: in.addr.Name, Group: in.addr.Group,
		Cause: cause.Error(), FailedAt: time.Now(), Key: in.newKey(),
	})
	m.ContentType = in.cfg.ContentType
	in.send(to, m, &consequence[M]{in: in, d: d, confirmed: func() { failed(cause) }, refused: func(err error) {
		if in.cfg.Traits.Stored {
			in.keep(d, "copy for "+to.String(), err)
			return
		}
		failed(fmt.Errorf("%w; and %s refused it: %w", cause, to, err))
		in.conclude(d, adapters.Ack, 0)
	}})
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

func failureReply(code, text string) *adapters.Message {
	return &adapters.Message{Header: map[string]string{
		adapters.HeaderErrorCode: record.Clip(code), adapters.HeaderError: record.Clip(text),
	}}
}

// reply answers a claimed request, if its caller wants an answer.
func (in *Inbox[M]) reply(d *Delivery, m *adapters.Message) {
	if expired := d.request.expired(); expired || d.request.replyTo == "" {
		if in.conclude(d, adapters.Ack, 0) && expired {
			in.emit(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errUnanswered})
		}
		return
	}
	m.Name, m.CorrelationID = d.request.replyTo, d.request.correlationID
	in.send(adapters.Address{Kind: adapters.Inbox}, m, &consequence[M]{in: in, d: d})
}

// replyRefused tells the caller why there is no reply, unless that was refused too.
func (in *Inbox[M]) replyRefused(d *Delivery, m *adapters.Message, err error) {
	d.Unsent(err)
	if m.Header == nil && errors.Is(err, adapters.ErrTooLarge) {
		in.reply(d, failureReply(CodeTooLarge, "reply: "+err.Error()))
	} else {
		in.conclude(d, adapters.Ack, 0)
	}
}
