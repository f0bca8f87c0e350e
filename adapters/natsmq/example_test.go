package natsmq_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/natsmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/servers"
)

// exampleServer starts a nats-server with JetStream on loopback.
func exampleServer() (addr string, stop func()) {
	s, err := servers.StartJetStream()
	if err != nil {
		log.Fatal(err)
	}
	return s.Addr(), func() { _ = s.Close() }
}

// Channels of your own on core NATS, as nats.go's EncodedConn had them.
func Example() {
	addr, stop := exampleServer()
	defer stop()
	ctx := context.Background()

	conn, err := chanmq.Open(ctx, "nats://"+addr)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	type Person struct{ Name string }
	hello := bind.Topic[Person]("hello")
	in, out := make(chan Person), make(chan Person)
	if _, err := bind.RecvChan(ctx, conn, hello, in); err != nil {
		log.Fatal(err)
	}
	if _, err := bind.SendChan(ctx, conn, hello, out); err != nil {
		log.Fatal(err)
	}
	out <- Person{Name: "Ada"}
	fmt.Println((<-in).Name)
	// Output: Ada
}

func ExampleConfig() {
	addr, stop := exampleServer()
	defer stop()
	ctx := context.Background()

	conn, err := chanmq.OpenBroker(ctx, natsmq.Config{
		Servers:   []string{addr},
		JetStream: true,
		Streams:   natsmq.Streams{MaxBytes: 64 << 20},
		Options:   []nats.Option{nats.Name("billing")},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders, err := bind.Send(ctx, conn, bind.Queue[string]("orders"))
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := orders.Go(ctx, "two teapots").Wait(ctx)
	fmt.Println("stored at sequence", receipt.Position, err)
	// Output: stored at sequence 1 <nil>
}

func ExampleExisting() {
	addr, stop := exampleServer()
	defer stop()
	ctx := context.Background()

	conn, err := chanmq.OpenBroker(ctx, natsmq.Config{
		Servers:   []string{addr},
		JetStream: true,
		Existing:  []natsmq.Existing{{Name: "orders.new", Stream: "ORDERS", Consumer: "billing"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	// This server has no such stream, and what Existing names is never created.
	_, err = bind.Recv(ctx, conn, bind.Queue[string]("orders.new"))
	fmt.Println(errors.Is(err, chanmq.ErrRefused))
	// Output: true
}
