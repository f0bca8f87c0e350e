package bind_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chanmq/chanmq/bind"
)

func ExampleReceiver_Each() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea")
	defer conn.Close()

	orders := must(bind.Recv(ctx, conn, Orders, bind.WithRetry(bind.Exponential(time.Millisecond, time.Hour))))
	check(orders.Each(8, func(_ context.Context, m *bind.Msg[Order]) error {
		fmt.Println("attempt", m.Attempt)
		if m.Attempt < 3 {
			return errors.New("the bank is busy")
		}
		stop()
		return nil
	}))
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
}

func ExampleReceiver_EachByKey() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea", "milk", "tea", "tea")
	defer conn.Close()

	orders := must(bind.Recv(ctx, conn, Orders))
	item := func(o Order) string { return o.Item }
	check(orders.EachByKey(8, item, func(_ context.Context, m *bind.Msg[Order]) error {
		if m.Value.Item == "tea" {
			fmt.Println(m.Value)
		}
		if m.Value.ID == 4 {
			stop()
		}
		return nil
	}))
	// Output:
	// {1 tea}
	// {3 tea}
	// {4 tea}
}

// A batch that fails is halved, until the bad row stands alone.
func ExampleReceiver_EachBatch() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea", "milk", "", "jam")
	defer conn.Close()

	orders := must(bind.Recv(ctx, conn, Orders))
	check(orders.EachBatch(4, time.Minute, func(_ context.Context, batch []*bind.Msg[Order]) error {
		stop()
		var rows []string
		for _, m := range batch {
			if m.Value.Item == "" {
				return bind.Permanent(errors.New("no item"))
			}
			rows = append(rows, m.Value.Item)
		}
		fmt.Println("insert", rows)
		return nil
	}))
	// Output:
	// insert [tea milk]
	// insert [jam]
}

func ExamplePipe() {
	Labels := bind.Queue[string]("labels")

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea")
	defer conn.Close()

	orders, labels := must(bind.Recv(ctx, conn, Orders)), must(bind.Send(ctx, conn, Labels))
	piped := make(chan error)
	go func() {
		piped <- bind.Pipe(orders, labels, 4, func(_ context.Context, m *bind.Msg[Order]) (string, error) {
			return strings.ToUpper(m.Value.Item), nil
		})
	}()

	for m := range must(bind.Recv(ctx, conn, Labels)).C {
		fmt.Println(m.Value)
		m.Ack()
		stop()
	}
	check(<-piped)
	// Output: TEA
}

// The order is acked only once its invoice is safe.
func ExampleMsg_AckAfter() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea")

	invoices := must(bind.Send(ctx, conn, bind.Queue[string]("invoices")))
	for m := range must(bind.Recv(ctx, conn, Orders)).C {
		m.AckAfter(invoices.Go(m.Context(), "invoice for "+m.Value.Item))
		stop()
	}
	check(conn.Close())
	fmt.Println("acked:", conn.Stats().Acked)
	// Output: acked: 1
}

func ExampleMsg_Postpone() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn := open(ctx, "tea")
	defer conn.Close()

	throttled := true
	for m := range must(bind.Recv(ctx, conn, Orders)).C {
		fmt.Println("attempt", m.Attempt)
		if throttled {
			throttled = false
			m.Postpone(10 * time.Millisecond)
			continue
		}
		m.Ack()
		stop()
	}
	// Output:
	// attempt 1
	// attempt 1
}

func ExampleFailures() {
	ctx := context.Background()
	conn := open(ctx, "unicorn")
	defer conn.Close()
	orders := must(bind.Recv(ctx, conn, Orders))
	if m, open := <-orders.C; open {
		m.Reject(errors.New("out of stock"))
	}
	check(orders.Drain(ctx))

	for f, err := range bind.Failures(ctx, conn, Orders) {
		check(err)
		fmt.Println(f.Value.Item, "-", f.Cause, "- attempts:", f.Attempts)
		check(f.Replay(ctx))
	}

	if m, open := <-must(bind.Recv(ctx, conn, Orders)).C; open {
		fmt.Println(m.Value.Item, "again")
		m.Ack()
	}
	// Output:
	// unicorn - out of stock - attempts: 1
	// unicorn again
}

func ExampleExponential() {
	schedule := bind.Exponential(time.Second, 5*time.Second)
	for attempt := 1; attempt <= 5; attempt++ {
		fmt.Println(schedule(attempt))
	}
	// Output:
	// 1s true
	// 2s true
	// 4s true
	// 5s true
	// 0s false
}
