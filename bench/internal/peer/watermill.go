package peer

import (
	"github.com/ThreeDotsLabs/watermill"
	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	wmnats "github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

// WatermillMemory is GoChannel, which keeps order only if Publish waits for the ack.
func WatermillMemory(t *trial.T, queue string, receive func([]byte)) func([]byte) error {
	channel := gochannel.NewGoChannel(gochannel.Config{BlockPublishUntilSubscriberAck: true}, watermill.NopLogger{})
	t.Cleanup(channel.Close)
	return joinWatermill(t, channel, channel, queue, receive)
}

// WatermillJetStream sends message IDs to a work-queue stream, and does not wait on its acks.
func WatermillJetStream(t *trial.T, queue string, receive func([]byte)) func([]byte) error {
	out, in := connectNATS(t), connectNATS(t)
	js, err := jetstream.New(out)
	t.Must(err)
	_, err = hand.DeclareStream(t.Context(), js, queue)
	t.Must(err)
	config := wmnats.JetStreamConfig{
		TrackMsgId: true, AckAsync: true, DurablePrefix: "watermill",
		SubscribeOptions: []nats.SubOpt{nats.ManualAck(), nats.AckExplicit(), nats.MaxAckPending(prefetch)},
	}
	publisher, err := wmnats.NewPublisherWithNatsConn(out, wmnats.PublisherPublishConfig{
		Marshaler: &wmnats.NATSMarshaler{}, SubjectCalculator: wmnats.DefaultSubjectCalculator, JetStream: config,
	}, nil)
	t.Must(err)
	subscriber, err := wmnats.NewSubscriberWithNatsConn(in, wmnats.SubscriberSubscriptionConfig{JetStream: config}, nil)
	t.Must(err)
	t.Cleanup(subscriber.Close)
	return joinWatermill(t, publisher, subscriber, queue, receive)
}

// WatermillRabbitMQ confirms persistent messages, on a channel for each sender.
func WatermillRabbitMQ(t *trial.T, queue string, receive func([]byte)) func([]byte) error {
	config := wmamqp.NewDurableQueueConfig(t.URL)
	config.Publish.ConfirmDelivery, config.Publish.ChannelPoolSize = true, Senders
	if t.Pause > 0 {
		config.Publish.ChannelPoolSize = 1
	}
	config.Consume.Qos.PrefetchCount = prefetch
	publisher, err := wmamqp.NewPublisher(config, watermill.NopLogger{})
	t.Must(err)
	t.Cleanup(publisher.Close)
	subscriber, err := wmamqp.NewSubscriber(config, watermill.NopLogger{})
	t.Must(err)
	t.Cleanup(subscriber.Close)
	return joinWatermill(t, publisher, subscriber, queue, receive)
}

func joinWatermill(t *trial.T, p message.Publisher, s message.Subscriber, queue string, receive func([]byte)) func([]byte) error {
	messages, err := s.Subscribe(t.Context(), queue)
	t.Must(err)
	t.Go(func() {
		for m := range messages {
			receive(m.Payload)
			m.Ack()
		}
	})
	return func(body []byte) error { return p.Publish(queue, message.NewMessage(watermill.NewUUID(), body)) }
}
