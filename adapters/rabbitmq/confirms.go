package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

var (
	errNacked   = fmt.Errorf("%w, or cannot be reached: RabbitMQ did not take the message", adapters.ErrFull)
	errUnrouted = errors.New("RabbitMQ returned a message, as its queue has been deleted")
)

// A confirmer sends batches on a channel in confirm mode and matches the
// broker's answers to them.
type confirmer struct {
	ch   *channel
	kind adapters.Kind

	mu      sync.Mutex
	sent    uint64    // the broker numbers messages from 1
	flights []*flight // oldest first
	broken  error     // nothing more may be sent
}

// A flight is a batch that is not wholly confirmed.
type flight struct {
	first   uint64              // the number of waiting[0]
	waiting []*adapters.Message // nil where answered
	left    int
	err     error
	done    chan struct{}
}

// open opens the confirmer's channel, after prepare has declared on it.
func (c *confirmer) open(ctx context.Context, conn *conn, prepare func(*channel) error) (err error) {
	handlers := wire.Handlers{Confirmed: c.confirmed, Returned: c.returned}
	c.ch, err = conn.openChannel(ctx, handlers, func(ch *channel) error {
		if err := prepare(ch); err != nil {
			return err
		}
		return ch.control.Confirm(false)
	})
	return err
}

// send writes frames, which hold the given messages, and returns their wait.
func (c *confirmer) send(ctx context.Context, frames []byte, messages []*adapters.Message) func(context.Context) error {
	if err := c.ch.lane.WaitForRoom(ctx); err != nil {
		return c.fail(err)
	}
	f := &flight{waiting: messages, left: len(messages), done: make(chan struct{})}
	c.mu.Lock()
	err := c.broken
	if err == nil {
		f.first = c.sent + 1
		c.sent += uint64(len(messages))
		c.flights = append(c.flights, f)
		err = c.ch.lane.Send(frames)
	}
	c.mu.Unlock()
	if err != nil {
		return c.fail(err)
	}
	return func(ctx context.Context) error {
		select {
		case <-f.done:
		case <-c.ch.lane.Done():
			c.fail(c.ch.lane.Err())
		case <-ctx.Done():
			c.fail(ctx.Err())
		}
		return f.err
	}
}

// fail leaves every unconfirmed batch in doubt and lets go of it. Later batches
// fail too, or they would overtake these. It returns a wait that says so.
func (c *confirmer) fail(err error) func(context.Context) error {
	err = classify(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.flights {
		f.err = err
		close(f.done)
	}
	c.flights, c.broken = nil, err
	return func(context.Context) error { return err }
}

func (c *confirmer) confirmed(tag uint64, multiple, ack bool) {
	var refused error
	if !ack && c.kind != adapters.Inbox { // a caller's full queue must not hold up replies to others
		refused = errNacked
	}
	from := tag
	if multiple {
		from = 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flights = slices.DeleteFunc(c.flights, func(f *flight) bool { return f.answer(from, tag, refused) })
}

// answer settles the messages numbered from to to, and reports whether that
// finished the flight.
func (f *flight) answer(from, to uint64, refused error) bool {
	for n := max(from, f.first); n <= to && n-f.first < uint64(len(f.waiting)); n++ {
		if m := f.waiting[n-f.first]; m != nil {
			if refused != nil {
				m.Err = refused
			}
			f.waiting[n-f.first] = nil
			f.left--
		}
	}
	for len(f.waiting) > 0 && f.waiting[0] == nil {
		f.waiting, f.first = f.waiting[1:], f.first+1
	}
	if f.left == 0 {
		close(f.done)
	}
	return f.left == 0
}

// returned handles an unroutable message, which the broker is about to confirm.
// A return has no number. A request is known by its correlation ID, but the
// program may give several values one ID, so then all are sent again.
func (c *confirmer) returned(d *wire.Message) {
	defer d.Free()
	if c.kind != adapters.Service && c.kind != adapters.Survey {
		c.fail(errUnrouted)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.flights {
		for _, m := range f.waiting {
			if m != nil && m.Err == nil && m.CorrelationID == d.CorrelationID {
				m.Err = adapters.ErrNoResponders
				return
			}
		}
	}
}

// Close frees the channel. What became of each batch has been told by its wait.
func (c *confirmer) Close(ctx context.Context) error {
	c.fail(errors.New("the publisher is closed"))
	_ = c.ch.close(ctx)
	return ctx.Err()
}
