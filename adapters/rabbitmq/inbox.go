package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
	"github.com/chanmq/chanmq/internal/wakeup"
)

const (
	inboxConsumer = "chanmq-inbox"

	// Replies need no acks, so nothing but this bounds those that are unread.
	maxInboxBytes = 256 << 20
	replyOverhead = 512
)

var errInboxFull = errors.New("replies are arriving faster than they are read")

// An inbox receives a client's replies from an exclusive queue.
type inbox struct {
	conn    *conn
	ch      *channel
	name    string
	changed wakeup.Signal

	mu      sync.Mutex
	arrived []*wire.Message
	size    int
	end     error // what Receive returns after the last arrival
}

func (c *conn) subscribeInbox(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	in, queue := &inbox{conn: c, name: a.Name, changed: wakeup.NewSignal()}, temporaryQueue(a)
	handlers := wire.Handlers{Delivered: in.delivered, Cancelled: func() { in.finish(errCancelled) }}
	ch, err := c.openChannel(ctx, handlers, func(ch *channel) error {
		if err := ch.declareTemporary(a, queue); err != nil {
			return err
		}
		_, err := ch.control.Consume(queue, inboxConsumer, true, false, false, false, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	in.ch = ch
	return in, nil
}

func replySize(d *wire.Message) int { return len(d.Body) + len(d.Headers) + replyOverhead }

func (in *inbox) delivered(d *wire.Message) {
	in.mu.Lock()
	room := in.size < maxInboxBytes
	if room {
		in.size += replySize(d)
		in.arrived = append(in.arrived, d)
	}
	in.mu.Unlock()
	if room {
		in.changed.Raise()
	} else {
		in.conn.notify(adapters.Notice{Kind: adapters.Dropped, Name: in.name, Count: 1, Err: errInboxFull})
	}
}

func (in *inbox) finish(err error) {
	in.mu.Lock()
	in.end = cmp.Or(in.end, err)
	in.mu.Unlock()
	in.changed.Raise()
}

func (in *inbox) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		in.mu.Lock()
		n, end := min(len(buf), len(in.arrived)), in.end
		for i, d := range in.arrived[:n] {
			translate(&buf[i], d)
			buf[i].Name = in.name
			in.size -= replySize(d)
			d.Free()
		}
		in.arrived = shift(in.arrived, n)
		in.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		if end != nil {
			return 0, end
		}
		select {
		case <-in.changed:
		case <-in.ch.lane.Done():
			in.finish(in.ch.err())
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (in *inbox) Stop(ctx context.Context) error {
	err := in.ch.call(ctx, func() error { return in.ch.control.Cancel(inboxConsumer, false) })
	in.finish(cmp.Or(err, io.EOF))
	return err
}

func (in *inbox) SetWindow(context.Context, int) error             { return nil }
func (in *inbox) Settle(context.Context, []adapters.Outcome) error { return nil }
func (in *inbox) Lease() time.Duration                             { return 0 }
func (in *inbox) Close(ctx context.Context) error                  { return in.ch.close(ctx) }
