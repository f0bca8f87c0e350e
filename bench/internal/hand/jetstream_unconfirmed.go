package hand

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// JetStreamUnconfirmed is JetStream without the publish acks. It would lose
// messages unawares, and serves to show the most that the server can do.
func JetStreamUnconfirmed(ctx context.Context, o Options) (Client, error) {
	c, err := dialNATS(o)
	if err != nil {
		return nil, err
	}
	return unconfirmedStream{&stream{core: c, ctx: ctx}}, nil
}

type unconfirmedStream struct{ *stream }

// Producer relies on Consume having declared the stream.
func (c unconfirmedStream) Producer(subject string) (Producer, error) {
	return unconfirmedProducer{coreProducer{conn: c.out, subject: subject}}, nil
}

type unconfirmedProducer struct{ coreProducer }

func (p unconfirmedProducer) Send(m Message) error {
	return p.conn.PublishMsg(&nats.Msg{Subject: p.subject, Data: m.Body, Header: nats.Header{jetstream.MsgIDHeader: {nuid.Next()}}})
}
