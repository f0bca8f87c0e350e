package hand

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ is amqp091-go with persistent messages on a durable queue, pipelined
// confirms and cumulative acks.
func RabbitMQ(ctx context.Context, o Options) (Client, error) {
	out, err := amqp.Dial(o.URL)
	if err != nil {
		return nil, err
	}
	in, err := amqp.Dial(o.URL)
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return &rabbit{o, ctx, out, in}, nil
}

type rabbit struct {
	Options
	ctx     context.Context
	out, in *amqp.Connection
}

// DeclareQueue opens a channel, and declares a durable queue on it.
func DeclareQueue(conn *amqp.Connection, name string) (*amqp.Channel, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	_, err = ch.QueueDeclare(name, true, false, false, false, nil)
	return ch, err
}

func (c *rabbit) Producer(queue string) (Producer, error) {
	ch, err := DeclareQueue(c.out, queue)
	if err != nil {
		return nil, err
	}
	return &rabbitProducer{ch: ch, queue: queue}, ch.Confirm(false)
}

func (c *rabbit) Consume(queue string, h Handler) (func(), error) {
	ch, err := DeclareQueue(c.in, queue)
	if err != nil {
		return nil, err
	}
	if err := ch.Qos(window, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	var last uint64
	each := func(d amqp.Delivery) error {
		last = d.DeliveryTag
		trace, _ := d.Headers[TraceKey].(string)
		tenant, _ := d.Headers[TenantKey].(string)
		if err := h.Each(Message{d.Body, Header{trace, tenant}}); err != nil || !h.Singly {
			return err
		}
		if err := ch.Ack(last, false); err != nil {
			return err
		}
		_, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil) // the queue answers after the ack
		return err
	}
	ack := func() error {
		if err := h.commit(); err != nil || h.Singly {
			return err
		}
		return ch.Ack(last, true)
	}
	return spawn(c.ctx, c.Fail, func(ctx context.Context) error {
		return errors.Join(mergeAcks(ctx, deliveries, each, ack), ch.Close())
	}), nil
}

func (c *rabbit) Close() { c.Fail(errors.Join(c.out.Close(), c.in.Close())) }

type rabbitProducer struct {
	unbuffered
	ch          *amqp.Channel
	queue       string
	unconfirmed []*amqp.DeferredConfirmation
}

var errNacked = errors.New("RabbitMQ did not confirm a message")

func (p *rabbitProducer) write(m Message) (*amqp.DeferredConfirmation, error) {
	msg := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: m.Body}
	if m.Header != (Header{}) {
		msg.Headers = amqp.Table{TraceKey: m.Trace, TenantKey: m.Tenant}
	}
	return p.ch.PublishWithDeferredConfirm("", p.queue, false, false, msg)
}

func (p *rabbitProducer) Send(m Message) error {
	confirmation, err := p.write(m)
	if err != nil {
		return err
	}
	p.unconfirmed = append(p.unconfirmed, confirmation)
	return p.confirm(window)
}

// confirm waits until at most left messages are unconfirmed.
func (p *rabbitProducer) confirm(left int) error {
	for ; len(p.unconfirmed) > left; p.unconfirmed = p.unconfirmed[1:] {
		if !p.unconfirmed[0].Wait() {
			return errNacked
		}
	}
	return nil
}

func (p *rabbitProducer) Publish(m Message) error {
	confirmation, err := p.write(m)
	if err == nil && !confirmation.Wait() {
		return errNacked
	}
	return err
}

func (p *rabbitProducer) Flush() error { return p.confirm(0) }
func (p *rabbitProducer) Close()       { _ = p.ch.Close() } // all that matters was flushed
