package rabbitmq_test

import (
	"context"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/bind"
)

type Order struct{ ID int }

func ship(_ context.Context, o Order) error {
	log.Println("shipping", o.ID)
	return nil
}

// A worker on a durable queue. It carries on through outages until ctx ends.
func Example() {
	ctx := context.Background()
	conn, err := chanmq.Open(ctx, "amqp://guest:guest@localhost/")
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders, err := bind.Recv(ctx, conn, bind.Queue[Order]("orders"))
	if err != nil {
		log.Fatal(err)
	}
	err = orders.Each(8, func(ctx context.Context, m *bind.Msg[Order]) error {
		return ship(ctx, m.Value) // nil acks; an error retries
	})
	if err != nil {
		log.Fatal(err)
	}
}

// A cluster over TLS, with replicated queues and an exchange of its own.
func ExampleConfig() {
	ctx := context.Background()
	conn, err := chanmq.OpenBroker(ctx, rabbitmq.Config{
		URL:      "amqps://shop:secret@mq1.example,mq2.example,mq3.example/production",
		Exchange: rabbitmq.Exchange{Name: "events"},
		Queue:    rabbitmq.Queue{Quorum: true},
		Queues: map[string]rabbitmq.Queue{
			"thumbnails": {Transient: true, Args: amqp.Table{"x-max-length": 10_000}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}

// Setup declares what the configuration cannot say. Here the queue "audit" gets
// all that is published to an exchange.
func ExampleConfig_setup() {
	ctx := context.Background()
	conn, err := chanmq.OpenBroker(ctx, rabbitmq.Config{
		URL: "amqp://localhost",
		Setup: func(ch *amqp.Channel) error {
			if _, err := ch.QueueDeclare("audit", true, false, false, false, nil); err != nil {
				return err
			}
			return ch.QueueBind("audit", "#", "amq.topic", false, nil)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}

// On a priority queue, an urgent order overtakes those that wait.
func ExampleQueue_priority() {
	ctx := context.Background()
	conn, err := chanmq.OpenBroker(ctx, rabbitmq.Config{
		URL:   "amqp://localhost",
		Queue: rabbitmq.Queue{Args: amqp.Table{"x-max-priority": 5}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders, err := bind.Send(ctx, conn, bind.Queue[Order]("orders"))
	if err != nil {
		log.Fatal(err)
	}
	if err := orders.Publish(ctx, Order{ID: 7}, bind.WithHeader(rabbitmq.HeaderPriority, "5")); err != nil {
		log.Fatal(err)
	}
}
