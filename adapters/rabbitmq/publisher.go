package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// headerReserve is the part of a frame that is kept for the other properties and
// for the headers that the broker adds.
const headerReserve = 3 << 10

type publisher struct {
	confirmer
	conn     *conn
	queue    string           // where messages go directly, if anywhere
	exchange *Exchange        // of a topic or a survey
	delays   map[int64]string // the delay queues known to exist, by band

	inbox, replyTo string // the latest Message.ReplyTo, and its queue
}

func (c *conn) Publisher(ctx context.Context, a adapters.Address) (adapters.Publisher, error) {
	if err := c.cfg.checkAddress(a); err != nil {
		return nil, err
	}
	p := &publisher{conn: c, queue: c.cfg.lastingQueue(a), exchange: c.cfg.exchange(a), delays: map[int64]string{}}
	p.kind = a.Kind
	err := p.open(ctx, c, func(ch *channel) error {
		switch {
		case a.Kind == adapters.Service || a.Kind == adapters.Inbox:
			return nil // the receiving side declares, so that its absence shows
		case p.queue != "":
			return ch.ensureLasting(a, p.queue)
		}
		return ch.ensureExchange(p.exchange)
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *publisher) Publish(ctx context.Context, batch []adapters.Message) func(context.Context) error {
	frames, table := wire.NewBuffer(), wire.NewBuffer()
	defer frames.Free()
	defer table.Free()
	sent := make([]*adapters.Message, 0, len(batch))
	for i := range batch {
		m := &batch[i]
		if p.kind == adapters.Inbox && checkKey(m.Name) != nil {
			continue // no queue has such a name
		}
		switch err := p.encode(ctx, m, frames, table); {
		case err == nil:
			sent = append(sent, m)
		case adapters.Permanent(err):
			m.Err = err
		default:
			return p.fail(err)
		}
	}
	if len(sent) == 0 {
		return nil
	}
	return p.send(ctx, frames.Bytes, sent)
}

// encode appends m to frames, unless it would cost the channel or the connection.
func (p *publisher) encode(ctx context.Context, m *adapters.Message, frames, table *wire.Buffer) error {
	props := properties(m, table.Bytes[:0])
	props.Persistent = p.kind == adapters.Queue || p.kind == adapters.Topic
	if m.ReplyTo != p.inbox {
		p.inbox, p.replyTo = m.ReplyTo, inboxPrefix+m.ReplyTo
	}
	if m.ReplyTo != "" {
		props.ReplyTo = p.replyTo
	}

	to := wire.Route{Key: p.queue, Mandatory: true}
	switch {
	case p.kind == adapters.Inbox:
		to = wire.Route{Key: m.Name}
	case p.queue == "":
		to = wire.Route{Exchange: p.exchange.Name, Key: p.exchange.routingKey(m.Name), Mandatory: p.kind == adapters.Survey}
	case p.exchange != nil:
		props.Headers = props.Headers.Add(headerKey, m.Name)
	}
	table.Bytes = props.Headers

	err := cmp.Or(checkKey(to.Key), p.checkSize(&props, m.Body))
	if err == nil && m.Delay > 0 {
		props.Expiration = strconv.FormatInt(ttl(m.Delay), 10)
		to, err = p.delayed(ctx, to, band(ttl(m.Delay)))
	}
	if err == nil {
		frames.Bytes = p.ch.lane.AppendPublish(frames.Bytes, to, &props, m.Body, p.conn.client.Config.FrameSize)
	}
	return err
}

func checkKey(key string) error {
	if len(key) > wire.MaxShort || !utf8.ValidString(key) {
		return fmt.Errorf("%w: a routing key must be UTF-8 and at most %d bytes, and this one has %d",
			adapters.ErrInvalidName, wire.MaxShort, len(key))
	}
	return nil
}

func (p *publisher) checkSize(props *wire.Properties, body []byte) error {
	switch maxBody, maxHeaders := p.conn.cfg.MaxMessageSize, p.conn.client.Config.FrameSize-headerReserve; {
	case len(body) > maxBody:
		return fmt.Errorf("%w: the body has %d bytes and the limit is %d; if the broker allows more, raise rabbitmq.Config.MaxMessageSize",
			adapters.ErrTooLarge, len(body), maxBody)
	case len(props.Headers) > maxHeaders:
		return fmt.Errorf("%w: the headers take %d bytes and RabbitMQ has room for %d", adapters.ErrTooLarge, len(props.Headers), maxHeaders)
	case len(props.CorrelationID) > wire.MaxShort || len(props.ReplyTo) > wire.MaxShort:
		return fmt.Errorf("%w: the correlation ID or reply address is over %d bytes", adapters.ErrTooLarge, wire.MaxShort)
	}
	return nil
}

// delayed returns the route that leads to the given one through a delay queue,
// which it declares on first use.
func (p *publisher) delayed(ctx context.Context, to wire.Route, band int64) (wire.Route, error) {
	name, known := p.delays[band]
	if !known {
		ensure, target := (*channel).ensureQueueDelay, p.queue
		if name = p.conn.cfg.delayQueue(band, target); p.queue == "" {
			ensure, target = (*channel).ensureTopicDelay, to.Exchange
			name = p.conn.cfg.topicDelay(band, target)
		}
		if err := p.conn.withChannel(ctx, func(ch *channel) error { return ensure(ch, name, target) }); err != nil {
			return to, fmt.Errorf("declaring the delay queue %q: %w", name, err)
		}
		p.delays[band] = name
	}
	if p.queue == "" {
		return wire.Route{Exchange: name, Key: to.Key, Mandatory: true}, nil
	}
	return wire.Route{Key: name, Mandatory: true}, nil
}
