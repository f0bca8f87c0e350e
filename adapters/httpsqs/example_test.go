package httpsqs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/httpsqs"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/httpsqsd"
)

type Order struct {
	Item string `json:"item"`
}

// startServer stands in for a deployment whose password is "secret".
func startServer() (addr string, stop func()) {
	server, err := httpsqsd.New(httpsqsd.Options{Password: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	return server.Addr(), func() { _ = server.Close() }
}

// A retry waits at the server, in a side queue.
func Example() {
	addr, stop := startServer()
	defer stop()
	ctx := context.Background()

	conn, err := chanmq.Open(ctx, "httpsqs://:secret@"+addr)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders := bind.Queue[Order]("orders")
	in, err := bind.Recv(ctx, conn, orders, bind.WithRetry(bind.Delays(10*time.Millisecond)))
	if err != nil {
		log.Fatal(err)
	}
	out, err := bind.Send(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	out.C <- Order{Item: "tea"}

	for m := range in.C {
		fmt.Println(m.Value.Item, "attempt", m.Attempt)
		if m.Attempt == 1 {
			m.Retry(errors.New("out of stock"))
			continue
		}
		m.Ack()
		break
	}
	// Output:
	// tea attempt 1
	// tea attempt 2
}

// Workers that divide one queue all set Shared.
func ExampleConfig() {
	addr, stop := startServer()
	defer stop()
	ctx := context.Background()

	conn, err := chanmq.OpenBroker(ctx, httpsqs.Config{
		Addr:         addr,
		Password:     "secret",
		PollInterval: 100 * time.Millisecond,
		Shared:       true,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.Ping(ctx))
	// Output: <nil>
}

func ExampleClient() {
	addr, stop := startServer()
	defer stop()
	ctx := context.Background()

	client, err := httpsqs.NewClient(httpsqs.Config{Addr: addr, Password: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	if _, err := client.Put(ctx, "sums", []byte("1+1")); err != nil {
		log.Fatal(err)
	}
	for {
		data, pos, err := client.Get(ctx, "sums")
		if errors.Is(err, httpsqs.ErrEmpty) {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("slot %d: %s\n", pos, data)
	}
	// Output: slot 1: 1+1
}
