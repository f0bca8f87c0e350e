package rabbitmq

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// maxReturnWait bounds the wait for a walk's messages to show in their queue
// again, which they never do if a consumer takes them first.
const maxReturnWait = 2 * time.Second

// maxCounts ends a walk over a link so slow that every count of zero is in doubt.
const maxCounts = 8

// A browser walks a queue by taking its messages without settling them. It keeps
// only their tags, and hands them back on Close.
type browser struct {
	ch      *channel
	queue   string
	rescuer rescuer

	answers chan *wire.Message // to each basic.get; nil if the queue is empty
	asked   bool               // an answer is owed
	ahead   *wire.Message      // taken early, for Next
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
func (b *browser) count(ctx context.Context) (err error) {
	if b.ahead, err = b.get(ctx); b.ahead == nil {
		b.unsure = err != nil
		return err
	}
	b.held[b.ahead.Tag] = struct{}{}
	asked := time.Now()
	b.left, err = b.ready(ctx)
	b.counts++
	b.unsure = b.left == 0 && (err != nil || time.Since(asked) >= countTimeout) && b.counts < maxCounts
	b.left++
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
	if d := b.ahead; d != nil {
		b.ahead = nil
		delete(b.held, d.Tag)
		return d, nil
	}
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

// Remove follows the ack with a question that the queue itself must answer. If it
// can, it asks for the next message, which saves Next a round trip.
func (b *browser) Remove(ctx context.Context, t adapters.Token) error {
	if _, ok := b.held[t.Seq]; !ok {
		return adapters.ErrGone
	}
	if err := b.ack(t.Seq); err != nil {
		return err
	}
	delete(b.held, t.Seq)
	var err error
	if b.left == 0 || b.asked || b.ahead != nil {
		_, err = b.ready(ctx)
	} else if b.ahead, err = b.get(ctx); b.ahead != nil {
		b.held[b.ahead.Tag] = struct{}{}
	}
	if isMissing(err) {
		return adapters.ErrGone
	}
	return err
}

func (b *browser) ready(ctx context.Context) (int, error) {
	var n int
	err := b.ch.call(ctx, func() (err error) {
		n, err = b.ch.ready(b.queue)
		return err
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

func (b *browser) Close(ctx context.Context) error {
	b.ahead = nil // it is among the held
	if b.acked > commitDepth {
		// A get is answered only once the commands before it are committed. That
		// lets out the acks that the channel kept back, which the second waits for.
		for range 2 {
			if d, _ := b.get(ctx); d != nil {
				b.held[d.Tag] = struct{}{}
			}
		}
	}
	b.handBack(ctx)
	if err := b.ch.close(ctx); !isMissing(err) {
		return err
	}
	return nil
}

// handBack requeues what is held, a few at a time and waiting for each few,
// because a quorum queue does it in the background and mixes up more. If it
// fails, closing the channel requeues the rest.
func (b *browser) handBack(ctx context.Context) {
	expected, err := b.ready(ctx)
	for tags := range slices.Chunk(slices.Sorted(maps.Keys(b.held)), commitDepth) {
		var nacks []byte
		for _, tag := range tags {
			nacks = b.ch.lane.AppendSettle(nacks, tag, false, true)
		}
		if err != nil || b.ch.lane.Send(nacks) != nil {
			return
		}
		expected, err = b.awaitReady(ctx, expected+len(tags))
	}
}

// awaitReady waits until the queue has at least n messages ready.
func (b *browser) awaitReady(ctx context.Context, n int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, maxReturnWait)
	defer cancel()
	for {
		if ready, err := b.ready(ctx); err != nil || ready >= n {
			return ready, err
		}
		time.Sleep(time.Millisecond)
	}
}
