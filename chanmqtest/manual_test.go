package chanmqtest_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

// The tests in this file are the ones that docs/testing.md shows.

// bindOrders opens url and binds both ends of Orders, until the test ends.
func bindOrders(t *testing.T, url string, opts ...bind.RecvOption) (*bind.Sender[Order], *bind.Receiver[Order]) {
	t.Helper()
	conn, err := chanmq.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	out, sendErr := bind.Send(t.Context(), conn, Orders)
	in, recvErr := bind.Recv(t.Context(), conn, Orders, opts...)
	if err := errors.Join(sendErr, recvErr); err != nil {
		t.Fatal(err)
	}
	return out, in
}

func TestOrdersSurviveAnOutage(t *testing.T) {
	chanmqtest.CheckLeaks(t)
	broker := chanmqtest.JetStream(t)
	out, in := bindOrders(t, broker.URL())

	broker.Stop()
	out.C <- Order{Item: "tea"}
	broker.Start()

	m := <-in.C
	m.Ack()
	if m.Value.Item != "tea" {
		t.Errorf("got %+v", m.Value)
	}
}

func TestOrdersShareANode(t *testing.T) {
	node := chanmqtest.RabbitMQ(t)
	for _, item := range []string{"tea", "rice"} {
		t.Run(item, func(t *testing.T) {
			chanmqtest.CheckLeaks(t)
			out, in := bindOrders(t, node.Fresh(t).URL())
			out.C <- Order{Item: item}
			if m := <-in.C; m.Value.Item != item { // never acked, yet the next subtest starts empty
				t.Errorf("got %+v", m.Value)
			}
		})
	}
}

func TestOrdersAreRetriedNextDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := chanmqtest.Memory(t)
		out, in := bindOrders(t, broker.URL(), bind.WithRetry(bind.Delays(24*time.Hour)))
		out.C <- Order{Item: "tea"}

		start := time.Now()
		(<-in.C).Retry(errors.New("out of stock"))
		time.Sleep(time.Hour)
		broker.Restart()

		m := <-in.C
		m.Ack()
		if waited := time.Since(start); m.Attempt != 2 || waited < 24*time.Hour {
			t.Errorf("attempt %d came after %v", m.Attempt, waited)
		}
	})
}
