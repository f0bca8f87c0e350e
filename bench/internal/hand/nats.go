package hand

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

// NATS is nats.go's Publish and a callback subscription.
func NATS(_ context.Context, o Options) (Client, error) { return dialNATS(o) }

type core struct {
	Options
	out, in *nats.Conn
}

func dialNATS(o Options) (*core, error) {
	report := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { o.Fail(err) })
	out, err := nats.Connect(o.URL, report)
	if err != nil {
		return nil, err
	}
	in, err := nats.Connect(o.URL, report)
	if err != nil {
		out.Close()
		return nil, err
	}
	return &core{o, out, in}, nil
}

func (c *core) Producer(subject string) (Producer, error) {
	return coreProducer{conn: c.out, subject: subject}, nil
}

func (c *core) Consume(subject string, h Handler) (func(), error) {
	sub, err := c.in.Subscribe(subject, func(m *nats.Msg) { c.Fail(h.Each(fromNATS(m.Data, m.Header))) })
	if err != nil {
		return nil, err
	}
	return func() { c.Fail(errors.Join(sub.Unsubscribe(), c.in.Flush())) }, c.in.Flush()
}

func (c *core) Close() {
	c.out.Close()
	c.in.Close()
}

type coreProducer struct {
	unbuffered
	conn    *nats.Conn
	subject string
}

func (p coreProducer) Send(m Message) error {
	if m.Header == (Header{}) {
		return p.conn.Publish(p.subject, m.Body)
	}
	return p.conn.PublishMsg(toNATS(p.subject, m))
}

func (p coreProducer) Publish(m Message) error { return errors.Join(p.Send(m), p.Flush()) }
func (p coreProducer) Flush() error            { return p.conn.Flush() }
func (coreProducer) Close()                    {}

func toNATS(subject string, m Message) *nats.Msg {
	msg := &nats.Msg{Subject: subject, Data: m.Body}
	if m.Header != (Header{}) {
		msg.Header = nats.Header{TraceKey: {m.Trace}, TenantKey: {m.Tenant}}
	}
	return msg
}

func fromNATS(body []byte, h nats.Header) Message {
	return Message{body, Header{h.Get(TraceKey), h.Get(TenantKey)}}
}
