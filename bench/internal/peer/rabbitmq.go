package peer

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/rabbitpubsub"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

func dialAMQP(t *trial.T) *amqp.Connection {
	conn, err := amqp.Dial(t.URL)
	t.Must(err)
	t.Cleanup(conn.Close)
	return conn
}

// GoCDK is the Go CDK's RabbitMQ driver, which batches concurrent sends.
func GoCDK(t *trial.T, queue string, receive func([]byte)) func([]byte) error {
	ctx, out, in := t.Context(), dialAMQP(t), dialAMQP(t)
	ch, err := hand.DeclareQueue(in, queue)
	t.Must(err)
	t.Must(ch.ExchangeDeclare(queue, amqp.ExchangeFanout, true, true, false, false, nil)) // goes with the queue
	t.Must(ch.QueueBind(queue, "", queue, false, nil))

	topic := rabbitpubsub.OpenTopic(out, queue, nil)
	t.Cleanup(func() error { return topic.Shutdown(context.Background()) })
	subscription := rabbitpubsub.OpenSubscription(in, queue, &rabbitpubsub.SubscriptionOptions{PrefetchCount: new(prefetch)})
	t.Cleanup(func() error { return subscription.Shutdown(context.Background()) })
	t.Go(func() {
		for {
			m, err := subscription.Receive(ctx)
			t.Must(err)
			receive(m.Body)
			m.Ack()
		}
	})
	persist := func(as func(any) bool) error {
		var p *amqp.Publishing
		as(&p)
		p.DeliveryMode = amqp.Persistent
		return nil
	}
	return func(body []byte) error { return topic.Send(ctx, &pubsub.Message{Body: body, BeforeSend: persist}) }
}

// AMQPCall is the RPC of RabbitMQ's tutorial, made quicker with direct reply-to
// and a large prefetch.
func AMQPCall(t *trial.T, queue string, respond func([]byte) []byte) func([]byte) ([]byte, error) {
	const replyTo = "amq.rabbitmq.reply-to"
	server, err := hand.DeclareQueue(dialAMQP(t), queue)
	t.Must(err)
	t.Must(server.Qos(prefetch, 0, false))
	consumeAMQP(t, server, queue, false, func(d amqp.Delivery) {
		t.Must(server.Publish("", d.ReplyTo, false, false, amqp.Publishing{CorrelationId: d.CorrelationId, Body: respond(d.Body)}))
		t.Must(d.Ack(false))
	})

	client, err := dialAMQP(t).Channel()
	t.Must(err)
	var waiting sync.Map // correlation ID to chan []byte
	consumeAMQP(t, client, replyTo, true, func(d amqp.Delivery) {
		if reply, ok := waiting.LoadAndDelete(d.CorrelationId); ok {
			reply.(chan []byte) <- d.Body
		}
	})
	var calls atomic.Int64
	return func(request []byte) ([]byte, error) {
		id, reply := strconv.FormatInt(calls.Add(1), 36), make(chan []byte, 1)
		waiting.Store(id, reply)
		if err := client.Publish("", queue, false, false, amqp.Publishing{ReplyTo: replyTo, CorrelationId: id, Body: request}); err != nil {
			return nil, err
		}
		select {
		case body := <-reply:
			return body, nil
		case <-t.Context().Done():
			return nil, t.Context().Err()
		}
	}
}

func consumeAMQP(t *trial.T, ch *amqp.Channel, queue string, autoAck bool, each func(amqp.Delivery)) {
	deliveries, err := ch.ConsumeWithContext(t.Context(), queue, "", autoAck, false, false, false, nil)
	t.Must(err)
	t.Go(func() {
		for d := range deliveries {
			each(d)
		}
	})
}
