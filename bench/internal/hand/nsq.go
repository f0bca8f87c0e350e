package hand

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/nsqio/go-nsq"
)

const (
	nsqWindow = 2500                  // the most that nsqd allows
	nsqFlush  = 25 * time.Millisecond // the least
)

// NSQ is go-nsq's MultiPublishAsync, and a consumer on its own socket that
// merges its FIN commands into few writes.
func NSQ(ctx context.Context, o Options) (Client, error) { return dialNSQ(ctx, o) }

// NSQConsumer is NSQ with go-nsq's Consumer, which writes each FIN alone.
func NSQConsumer(ctx context.Context, o Options) (Client, error) {
	c, err := dialNSQ(ctx, o)
	return stockNSQ{c}, err
}

type nsqClient struct {
	Options
	ctx      context.Context
	address  string
	ready    int
	producer *nsq.Producer
}

func dialNSQ(ctx context.Context, o Options) (*nsqClient, error) {
	u, err := url.Parse(o.URL)
	if err != nil {
		return nil, err
	}
	c := &nsqClient{Options: o, ctx: ctx, address: u.Host, ready: nsqWindow}
	if o.Lone {
		c.ready = 1 // nsqd flushes at once when the window is full
	}
	if c.producer, err = nsq.NewProducer(c.address, c.config()); err != nil {
		return nil, err
	}
	c.producer.SetLogger(nil, nsq.LogLevelError)
	return c, c.producer.Ping()
}

func (c *nsqClient) config() *nsq.Config {
	config := nsq.NewConfig()
	config.MaxInFlight = c.ready
	config.OutputBufferSize, config.OutputBufferTimeout = socketBytes, nsqFlush
	config.WriteTimeout = time.Minute
	return config
}

func (c *nsqClient) Close() { c.producer.Stop() }

func (c *nsqClient) Producer(topic string) (Producer, error) {
	return &nsqProducer{shared: c.producer, topic: topic, done: make(chan *nsq.ProducerTransaction, window/batch)}, nil
}

type nsqProducer struct {
	shared      *nsq.Producer
	topic       string
	bodies      [][]byte
	size        int
	done        chan *nsq.ProducerTransaction
	unconfirmed int
}

func (p *nsqProducer) Send(m Message) error {
	p.bodies = append(p.bodies, pack(m))
	if p.size += len(m.Body); len(p.bodies) < batch && p.size < batchBytes {
		return nil
	}
	return p.Push()
}

func (p *nsqProducer) Push() error {
	if len(p.bodies) == 0 {
		return nil
	}
	if err := p.confirm(cap(p.done) - 1); err != nil {
		return err
	}
	if err := p.shared.MultiPublishAsync(p.topic, p.bodies, p.done); err != nil {
		return err
	}
	p.bodies, p.size = p.bodies[:0], 0
	p.unconfirmed++
	return nil
}

// confirm waits until at most left batches are unconfirmed.
func (p *nsqProducer) confirm(left int) error {
	for ; p.unconfirmed > left; p.unconfirmed-- {
		if err := (<-p.done).Error; err != nil {
			return err
		}
	}
	return nil
}

func (p *nsqProducer) Flush() error            { return errors.Join(p.Push(), p.confirm(0)) }
func (p *nsqProducer) Publish(m Message) error { return p.shared.Publish(p.topic, pack(m)) }
func (*nsqProducer) Close()                    {}

type stockNSQ struct{ *nsqClient }

func (c stockNSQ) Consume(topic string, h Handler) (func(), error) {
	consumer, err := nsq.NewConsumer(topic, "hand", c.config())
	if err != nil {
		return nil, err
	}
	consumer.SetLogger(nil, nsq.LogLevelError)
	consumer.AddHandler(nsq.HandlerFunc(func(m *nsq.Message) error {
		c.Fail(errors.Join(h.Each(unpack(m.Body)), h.commit()))
		return nil
	}))
	return func() {
		consumer.Stop()
		<-consumer.StopChan
	}, consumer.ConnectToNSQD(c.address)
}
