package nsqmq_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/nsqmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/servers"
)

type Order struct {
	Item string `json:"item"`
}

// startNSQD stands in for a deployment.
func startNSQD() (addr string, stop func()) {
	nsqd, err := servers.StartNSQD()
	if err != nil {
		log.Fatal(err)
	}
	return nsqd.Addr(), func() { _ = nsqd.Close() }
}

// A queue keeps what is sent before any receiver is there.
func Example() {
	addr, stop := startNSQD()
	defer stop()
	ctx := context.Background()

	conn, err := chanmq.Open(ctx, "nsq://"+addr)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders := bind.Queue[Order]("orders")
	out, err := bind.Send(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	if err := out.Publish(ctx, Order{Item: "tea"}); err != nil {
		log.Fatal(err)
	}

	in, err := bind.Recv(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	m := <-in.C
	fmt.Println(m.Value.Item)
	m.Ack()
	// Output: tea
}

// A group is a channel, so this takes the place of a go-nsq Consumer of the
// topic "orders" and the channel "billing", and can run beside one.
func Example_consumer() {
	addr, stop := startNSQD()
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	conn, err := chanmq.Open(ctx, "nsq://"+addr)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	charge := func(_ context.Context, o Order) error {
		fmt.Println("charged for", o.Item)
		cancel()
		return nil
	}

	orders := bind.Topic[Order]("orders")
	in, err := bind.Recv(ctx, conn, orders.Group("billing"))
	if err != nil {
		log.Fatal(err)
	}
	out, err := bind.Send(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	out.C <- Order{Item: "tea"}
	err = in.Each(8, func(ctx context.Context, m *bind.Msg[Order]) error {
		return charge(ctx, m.Value)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: charged for tea
}

func ExampleConfig() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	conn, err := chanmq.OpenBroker(ctx, nsqmq.Config{
		Lookupds:    []string{"lookup-1:4161", "lookup-2:4161"},
		Channel:     "workers",
		TLS:         &tls.Config{MinVersion: tls.VersionTLS13},
		Secret:      os.Getenv("NSQ_SECRET"),
		Compression: nsqmq.Snappy,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}
