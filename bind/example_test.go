package bind_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/memmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/codec"
)

type Order struct {
	ID   int
	Item string
}

var Orders = bind.Queue[Order]("orders")

// must and check stand for a program's own error handling.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// open returns a connection to a private broker, whose Orders holds the items.
func open(ctx context.Context, items ...string) *chanmq.Conn {
	conn := must(chanmq.Open(ctx, "mem://", chanmq.WithLogger(slog.New(slog.DiscardHandler))))
	orders := must(bind.Send(ctx, conn, Orders))
	for i, item := range items {
		orders.C <- Order{i + 1, item}
	}
	check(orders.Drain(ctx))
	return conn
}

func ExampleRecv() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea")
	defer conn.Close()

	orders := must(bind.Recv(ctx, conn, Orders))
	for m := range orders.C {
		fmt.Println(m.Name, m.Value, "attempt", m.Attempt)
		m.Ack()
		stop()
	}
	fmt.Println("error:", orders.Err())
	// Output:
	// orders {1 tea} attempt 1
	// error: <nil>
}

func ExampleSend() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	orders := must(bind.Send(ctx, conn, Orders))
	for id := range 100 {
		select {
		case orders.C <- Order{ID: id}:
		case <-orders.Done():
			check(orders.Err())
		}
	}
	check(orders.Flush(ctx))
	fmt.Println("confirmed:", conn.Stats().Sent)
	// Output: confirmed: 100
}

func ExampleRecvChan() {
	ctx := context.Background()
	conn := open(ctx, "tea", "milk")
	defer conn.Close()

	orders := make(chan Order)
	binding := must(bind.RecvChan(ctx, conn, Orders, orders))
	for range 2 {
		select {
		case order := <-orders:
			fmt.Println(order.Item)
		case <-binding.Done():
			check(binding.Err())
		}
	}
	// Output:
	// tea
	// milk
}

func ExampleSendChan() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	orders := make(chan Order, 10)
	binding := must(bind.SendChan(ctx, conn, Orders, orders))
	orders <- Order{1, "tea"}
	orders <- Order{2, "milk"}
	check(binding.Drain(ctx)) // takes in what the channel has buffered
	fmt.Println("confirmed:", conn.Stats().Sent)
	// Output: confirmed: 2
}

func ExampleSender_Publish() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	orders := must(bind.Send(ctx, conn, Orders))
	check(orders.Publish(ctx, Order{1, "later"}, bind.WithDelay(50*time.Millisecond), bind.WithID("order-1")))
	check(orders.Publish(ctx, Order{2, "now"}, bind.WithHeader("Tenant", "acme"), bind.WithID("order-2")))

	in := must(bind.Recv(ctx, conn, Orders))
	for range 2 {
		if m, open := <-in.C; open {
			fmt.Println(m.ID, m.Value.Item, m.Header)
			m.Ack()
		}
	}
	// Unordered output:
	// order-2 now map[Tenant:acme]
	// order-1 later map[]
}

func ExampleSender_Go() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	orders := must(bind.Send(ctx, conn, Orders))
	first, second := orders.Go(ctx, Order{1, "tea"}), orders.Go(ctx, Order{2, "milk"})
	fmt.Println(must(first.Wait(ctx)).Position, must(second.Wait(ctx)).Position)
	// Output: 1 2
}

// A bad value is handed back, and costs no other.
func ExampleSender_TakeUnsent() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	readings := must(bind.Send(ctx, conn, bind.Queue[float64]("readings")))
	readings.C <- math.Inf(1) // JSON has no such number
	readings.C <- 21.5
	if _, ok := errors.AsType[*bind.SendError[float64]](readings.Flush(ctx)); ok {
		for _, u := range readings.TakeUnsent() {
			fmt.Println(u.Value, errors.Is(u.Err, chanmq.ErrEncode))
		}
	}
	fmt.Println("confirmed:", conn.Stats().Sent)
	// Output:
	// +Inf true
	// confirmed: 1
}

func ExampleAddress_Route() {
	type Price struct {
		Item  string
		Cents int
	}
	Prices := bind.Topic[Price]("prices.*").Route(func(p Price) string { return "prices." + p.Item })

	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	tea := must(bind.Recv(ctx, conn, bind.Topic[Price]("prices.tea")))

	prices := must(bind.Send(ctx, conn, Prices))
	prices.C <- Price{"milk", 90}
	prices.C <- Price{"tea", 250}
	if m, open := <-tea.C; open {
		fmt.Println(m.Name, m.Value.Cents)
		m.Ack()
	}
	// Output: prices.tea 250
}

func ExampleAddress_Group() {
	Placed := bind.Topic[Order]("orders.placed")

	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	billing := must(bind.Recv(ctx, conn, Placed.Group("billing")))
	shipping := must(bind.Recv(ctx, conn, Placed.Group("shipping")))

	check(must(bind.Send(ctx, conn, Placed)).Publish(ctx, Order{1, "tea"}))
	for _, group := range []*bind.Receiver[Order]{billing, shipping} {
		if m, open := <-group.C; open {
			fmt.Println(m.Value)
			m.Ack()
		}
	}
	// Output:
	// {1 tea}
	// {1 tea}
}

func ExampleAddress_Codec() {
	Archive := bind.Queue[Order]("archive").Codec(codec.Gob[Order]())

	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	check(must(bind.Send(ctx, conn, Archive)).Publish(ctx, Order{1, "tea"}))
	if m, open := <-must(bind.Recv(ctx, conn, Archive)).C; open {
		fmt.Println(m.Value)
		m.Ack()
	}
	// Output: {1 tea}
}
