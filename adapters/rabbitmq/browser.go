package rabbitmq

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// maxCounts is how many counts in a row may be in doubt before a walk gives up.
const maxCounts = 8

var errUncounted = errors.New("the queue has more messages, but RabbitMQ is too busy to count them; try again")

// A browser walks a queue by taking its messages without settling them. It keeps
// only their tags, and hands them back on Close.
type browser struct {
	ch      *channel
	queue   string
	rescuer rescuer

	answers chan *wire.Message // to each basic.get; nil if the queue is empty
	asked   bool               // an answer is owed
	ahead   []*wire.Message    // taken early, for Next
	left    int                // how many more to take
	counts  int                // how often left has been set
	unsure  bool               // the last count may have timed out at the broker
	acked   int                // since the last basic.get
	held    map[uint64]struct{}
}

func (c *conn) Browse(ctx context.Context, a adapters.Address) (adapters.Browser, error) {
	if err := c.cfg.checkAddress(a); err != nil {
		return nil, err
	}
	b := &browser{queue: a.Name, answers: make(chan *wire.Message, 1), held: map[uint64]struct{}{}}
	b.rescuer = rescuer{conn: c, queue: a.Name, looks: true}
	handlers := wire.Handlers{Delivered: b.answered, Empty: func() { b.answered(nil) }}
	missing := false
	ch, err := c.openChannel(ctx, handlers, func(ch *channel) error {
		_, err := ch.ready(b.queue)
		if missing = isMissing(err); missing {
			return ch.tolerate(err, amqp.NotFound)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if b.ch = ch; !missing {
		if err := b.count(ctx); err != nil {
			_ = ch.close(ctx)
			return nil, err
		}
	}
	return b, nil
}

// count takes the first message before it asks how many follow. RabbitMQ 3 answers
// that question ahead of requeueing what an earlier walk held, but not a get.
func (b *browser) count(ctx context.Context) error {
	if len(b.ahead) == 0 {
		if err := b.takeAhead(ctx); len(b.ahead) == 0 {
			b.unsure = err != nil
			return err
		}
	}
	if b.counts++; b.counts > maxCounts {
		return errUncounted
	}
	n, sure, err := b.ready(ctx)
	b.left, b.unsure = n+len(b.ahead), !sure
	return err
}

func (b *browser) answered(d *wire.Message) {
	select {
	case b.answers <- d:
	default: // nobody asked
	}
}

func (b *browser) Next(ctx context.Context) (m adapters.Message, err error) {
	if b.left == 0 && b.unsure {
		if err := b.count(ctx); err != nil {
			return m, err
		}
	}
	for b.left > 0 {
		d, err := b.get(ctx)
		if err != nil {
			return m, err
		}
		if d == nil {
			break
		}
		if _, acks := b.rescuer.rescue(ctx, []*wire.Message{d}); len(acks) > 0 {
			// The walk goes on until it meets the copy.
			if err := b.ack(d.Tag); err != nil {
				return m, err
			}
			continue
		}
		b.left--
		b.held[d.Tag] = struct{}{}
		translate(&m, d)
		m.Name, m.Deliveries = b.queue, 0
		d.Free()
		return m, nil
	}
	b.left, b.unsure = 0, false
	return m, io.EOF
}

func (b *browser) get(ctx context.Context) (*wire.Message, error) {
	if len(b.ahead) == 0 {
		return b.ask(ctx)
	}
	d := b.ahead[0]
	b.ahead = slices.Delete(b.ahead, 0, 1)
	delete(b.held, d.Tag)
	return d, nil
}

// takeAhead keeps the queue's next message, if it has one, for get.
func (b *browser) takeAhead(ctx context.Context) error {
	d, err := b.ask(ctx)
	if d != nil {
		b.ahead, b.held[d.Tag] = append(b.ahead, d), struct{}{}
	}
	return err
}

func (b *browser) ask(ctx context.Context) (*wire.Message, error) {
	if !b.asked {
		if err := b.ch.lane.Send(b.ch.lane.AppendGet(nil, b.queue)); err != nil {
			return nil, classify(err)
		}
		b.asked, b.acked = true, 0
	}
	select {
	case d := <-b.answers:
		b.asked = false
		return d, nil
	case <-b.ch.lane.Done():
		return nil, b.ch.err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *browser) ack(tag uint64) error {
	b.acked++
	return classify(b.ch.lane.Send(b.ch.lane.AppendSettle(nil, tag, false, false)))
}

// Remove follows the ack with a question that the queue itself answers: a count, or
// else a get, which also saves Next a round trip.
func (b *browser) Remove(ctx context.Context, t adapters.Token) error {
	if _, ok := b.held[t.Seq]; !ok {
		return adapters.ErrGone
	}
	if err := b.ack(t.Seq); err != nil {
		return err
	}
	delete(b.held, t.Seq)
	var (
		answered bool
		err      error
	)
	if b.left == 0 || b.asked || len(b.ahead) > 0 {
		_, answered, err = b.ready(ctx)
	}
	if !answered && err == nil {
		err = b.takeAhead(ctx)
	}
	if isMissing(err) {
		return adapters.ErrGone
	}
	return err
}

// ready counts the waiting messages. A zero that took countTimeout is not sure.
func (b *browser) ready(ctx context.Context) (_ int, sure bool, _ error) {
	var n int
	asked := time.Now()
	err := b.ch.call(ctx, func() (err error) {
		n, err = b.ch.ready(b.queue)
		return err
	})
	if err != nil {
		return 0, false, err
	}
	return n, n > 0 || time.Since(asked) < countTimeout, nil
}
