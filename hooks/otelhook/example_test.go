package otelhook_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/memmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/hooks/otelhook"
)

// The receiver's context continues the trace that the sender was in.
func Example() {
	ctx := context.Background()
	traces := sdktrace.NewTracerProvider() // yours has an exporter

	hooks, err := otelhook.New(otelhook.Config{TracerProvider: traces})
	if err != nil {
		log.Fatal(err)
	}
	conn, err := chanmq.Open(ctx, "mem://", chanmq.WithHooks(hooks))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders := bind.Queue[string]("orders")
	in, err := bind.Recv(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	out, err := bind.Send(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}

	ctx, checkout := traces.Tracer("shop").Start(ctx, "checkout")
	defer checkout.End()
	if err := out.Publish(ctx, "tea"); err != nil {
		log.Fatal(err)
	}

	m := <-in.C
	fmt.Println("same trace:", trace.SpanContextFromContext(m.Context()).TraceID() == checkout.SpanContext().TraceID())
	m.Ack()
	// Output: same trace: true
}
