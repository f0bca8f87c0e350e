package chanmq_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/memmq"
	"github.com/chanmq/chanmq/bind"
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

// Send on one channel, and range over another.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := must(chanmq.Open(ctx, "mem://"))
	defer conn.Close()

	out := must(bind.Send(ctx, conn, Orders))
	out.C <- Order{1, "tea"}
	out.C <- Order{2, "milk"}
	check(out.Flush(ctx))

	in := must(bind.Recv(ctx, conn, Orders))
	for m := range in.C { // ends when ctx does
		fmt.Println(m.Value.Item)
		m.Ack()
		if m.Value.ID == 2 {
			stop()
		}
	}
	check(in.Err())
	// Output:
	// tea
	// milk
}

// Channels from different brokers mix in one select.
func Example_selectOverBrokers() {
	ctx := context.Background()
	shop, market := must(chanmq.Open(ctx, "mem://")), must(chanmq.Open(ctx, "mem://"))
	defer shop.Close()
	defer market.Close()
	Prices := bind.Topic[float64]("prices.tea")

	orders, prices := must(bind.Recv(ctx, shop, Orders)), must(bind.Recv(ctx, market, Prices))
	check(must(bind.Send(ctx, shop, Orders)).Publish(ctx, Order{1, "tea"}))
	check(must(bind.Send(ctx, market, Prices)).Publish(ctx, 2.5))

	for range 2 {
		select {
		case m, open := <-orders.C:
			if !open {
				return
			}
			fmt.Println("order for", m.Value.Item)
			m.Ack()
		case m, open := <-prices.C:
			if !open {
				return
			}
			fmt.Println("price", m.Value)
			m.Ack()
		}
	}
	// Unordered output:
	// order for tea
	// price 2.5
}

// SIGTERM stops intake. The job in hand finishes, and Drain sees its ack through.
func Example_gracefulShutdown() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	conn := must(chanmq.Open(ctx, "mem://"))
	defer conn.Close()
	check(must(bind.Send(ctx, conn, Orders)).Publish(ctx, Order{1, "tea"}))

	orders := must(bind.Recv(ctx, conn, Orders))
	check(orders.Each(4, func(_ context.Context, m *bind.Msg[Order]) error {
		stop() // as the signal would
		fmt.Println("packed", m.Value.Item)
		return nil
	}))

	limit, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	fmt.Println("drained:", conn.Drain(limit), "acked:", conn.Stats().Acked)
	// Output:
	// packed tea
	// drained: <nil> acked: 1
}

func ExampleOpen_missingImport() {
	_, err := chanmq.Open(context.Background(), "nsq://localhost:4150")
	fmt.Println(err)
	// Output:
	// chanmq: open: invalid configuration: no adapter for nsq://; add import _ "github.com/chanmq/chanmq/adapters/nsqmq"
}

func ExampleOpenBroker() {
	ctx := context.Background()
	conn := must(chanmq.OpenBroker(ctx, memmq.Config{MaxQueueBytes: 1 << 20}, chanmq.WithDialRetry()))
	defer conn.Close()
	fmt.Println(conn.Ping(ctx))
	// Output: <nil>
}

// Drained together, a message from one broker still reaches another.
func ExampleDrain() {
	ctx := context.Background()
	shop, depot := must(chanmq.Open(ctx, "mem://")), must(chanmq.Open(ctx, "mem://"))
	check(must(bind.Send(ctx, shop, Orders)).Publish(ctx, Order{1, "tea"}))
	orders, parcels := must(bind.Recv(ctx, shop, Orders)), must(bind.Send(ctx, depot, bind.Queue[string]("parcels")))

	if m, open := <-orders.C; open {
		go func() { m.AckAfter(parcels.Go(m.Context(), m.Value.Item)) }()
	}

	limit, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	check(chanmq.Drain(limit, depot, shop))
	fmt.Println("sent:", depot.Stats().Sent, "acked:", shop.Stats().Acked)
	// Output: sent: 1 acked: 1
}

func ExampleConn_Events() {
	ctx := context.Background()
	conn := must(chanmq.Open(ctx, "mem://", chanmq.WithLogger(slog.New(slog.DiscardHandler))))
	defer conn.Close()
	events := conn.Events(ctx)

	check(must(bind.Send(ctx, conn, Orders)).Publish(ctx, Order{1, "unicorn"}))
	if m, open := <-must(bind.Recv(ctx, conn, Orders)).C; open {
		m.Reject(errors.New("no such item"))
	}

	for e := range events {
		if e.Kind == chanmq.EventFailed {
			fmt.Println(e.Name, e.Kind, "-", e.Err)
			break
		}
	}
	// Output: orders failed - no such item
}

func ExampleWithHooks() {
	stamp := chanmq.Hooks{Send: func(_ context.Context, op chanmq.Operation) func(error) {
		op.Header["Origin"] = "checkout"
		return nil
	}}
	ctx := context.Background()
	conn := must(chanmq.Open(ctx, "mem://", chanmq.WithHooks(stamp)))
	defer conn.Close()

	check(must(bind.Send(ctx, conn, Orders)).Publish(ctx, Order{1, "tea"}))
	if m, open := <-must(bind.Recv(ctx, conn, Orders)).C; open {
		fmt.Println(m.Header)
		m.Ack()
	}
	// Output: map[Origin:checkout]
}
