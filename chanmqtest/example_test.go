package chanmqtest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

type Order struct{ Item string }

var Orders = bind.Queue[Order]("orders")

func handle(m *bind.Msg[Order]) {
	if m.Value.Item == "" {
		m.Reject(errors.New("an order needs an item"))
		return
	}
	m.Ack()
}

func ExampleNewMsg() {
	m, settled := chanmqtest.NewMsg(Order{})
	handle(m)
	fmt.Println(settled.Outcome(), "because", settled.Cause())
	// Output: rejected because an order needs an item
}

func ExampleSettlement_Done() {
	m, settled := chanmqtest.NewMsg(Order{Item: "tea"})
	go m.Postpone(time.Minute) // a handler that settles later, on another goroutine
	<-settled.Done()
	fmt.Println(settled.Outcome(), "for", settled.Delay())
	// Output: postponed for 1m0s
}

// A test that checks for leaks, on a broker of its own.
func ExampleCheckLeaks() {
	_ = func(t *testing.T) {
		chanmqtest.CheckLeaks(t)
		broker := chanmqtest.JetStream(t)

		conn, err := chanmq.Open(t.Context(), broker.URL())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close() // without this, the test fails with the stacks of what is left
		if err := conn.Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
