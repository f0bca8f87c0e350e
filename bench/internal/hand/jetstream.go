package hand

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// JetStream is PublishMsgAsync with message IDs, and Consume, on a work-queue
// stream in files. nats.go merges the acks into few writes.
func JetStream(ctx context.Context, o Options) (Client, error) {
	c, err := dialNATS(o)
	if err != nil {
		return nil, err
	}
	return &stream{core: c, ctx: ctx}, nil
}

type stream struct {
	*core
	ctx context.Context
}

// DeclareStream creates the work-queue stream that captures one subject.
func DeclareStream(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	return js.CreateStream(ctx, jetstream.StreamConfig{
		Name: name, Subjects: []string{name}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage,
	})
}

func (c *stream) Producer(queue string) (Producer, error) {
	js, err := jetstream.New(c.out, jetstream.WithPublishAsyncMaxPending(window),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { c.Fail(err) }))
	if err != nil {
		return nil, err
	}
	_, err = DeclareStream(c.ctx, js, queue)
	return &streamProducer{ctx: c.ctx, js: js, subject: queue, patient: jetstream.WithStallWait(time.Minute)}, err
}

func (c *stream) Consume(queue string, h Handler) (func(), error) {
	js, err := jetstream.New(c.in)
	if err != nil {
		return nil, err
	}
	s, err := DeclareStream(c.ctx, js, queue)
	if err != nil {
		return nil, err
	}
	consumer, err := s.CreateOrUpdateConsumer(c.ctx, jetstream.ConsumerConfig{Durable: "hand", MaxAckPending: -1})
	if err != nil {
		return nil, err
	}
	handle, stopHandling := c.ackEach(h), func() {}
	if h.Commit != nil {
		handle, stopHandling = c.ackOnCommit(h)
	}
	pulling, err := consumer.Consume(handle, jetstream.PullMaxMessages(window))
	if err != nil {
		stopHandling()
		return nil, err
	}
	closed := pulling.Closed()
	return func() {
		pulling.Stop()
		<-closed
		stopHandling()
		c.Fail(c.in.Flush())
	}, nil
}

func (c *stream) ackEach(h Handler) jetstream.MessageHandler {
	return func(m jetstream.Msg) {
		switch err := h.Each(fromNATS(m.Data(), m.Headers())); {
		case err == nil && h.Singly:
			c.Fail(m.DoubleAck(c.ctx))
		case err == nil:
			c.Fail(m.Ack())
		case errors.Is(err, ErrAgain):
			c.Fail(m.Nak())
		default:
			c.Fail(err)
		}
	}
}

func (c *stream) ackOnCommit(h Handler) (handle jetstream.MessageHandler, stop func()) {
	deliveries := make(chan jetstream.Msg, window)
	var held []jetstream.Msg
	each := func(m jetstream.Msg) error {
		held = append(held, m)
		return h.Each(fromNATS(m.Data(), m.Headers()))
	}
	ack := func() error {
		err := h.Commit()
		for i := 0; i < len(held) && err == nil; i++ {
			err = held[i].Ack()
		}
		held = held[:0]
		return err
	}
	handle = func(m jetstream.Msg) {
		select {
		case deliveries <- m:
		case <-c.ctx.Done():
		}
	}
	return handle, spawn(c.ctx, c.Fail, func(ctx context.Context) error { return mergeAcks(ctx, deliveries, each, ack) })
}

type streamProducer struct {
	unbuffered
	ctx     context.Context
	js      jetstream.JetStream
	subject string
	patient jetstream.PublishOpt
}

func (p *streamProducer) Send(m Message) error {
	_, err := p.js.PublishMsgAsync(toNATS(p.subject, m), jetstream.WithMsgID(nuid.Next()), p.patient)
	return err
}

func (p *streamProducer) Publish(m Message) error {
	_, err := p.js.PublishMsg(p.ctx, toNATS(p.subject, m), jetstream.WithMsgID(nuid.Next()))
	return err
}

func (p *streamProducer) Flush() error {
	select {
	case <-p.js.PublishAsyncComplete():
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p *streamProducer) Close() { p.js.CleanupPublisher() }
