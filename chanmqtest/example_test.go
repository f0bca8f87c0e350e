package chanmqtest_test

import (
	"errors"
	"fmt"
	"time"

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
