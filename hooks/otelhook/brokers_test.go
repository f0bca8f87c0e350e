package otelhook_test

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"time"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/nsqmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

// JetStream carries the trace in native headers, and NSQ in an envelope.
func TestOneTraceCrossesARealBroker(t *testing.T) {
	for system, start := range map[string]func(testing.TB) *chanmqtest.Server{"nats": chanmqtest.JetStream, "nsq": chanmqtest.NSQ} {
		t.Run(system, func(t *testing.T) {
			broker := must(url.Parse(start(t).URL()))
			r := newRig(t, broker.String())
			root := sendRetryPipeAndAsk(t, r)

			attempts := r.ended("process jobs", 2)
			wantChild(t, r.span("send jobs"), root, trace.SpanKindProducer)
			wantChild(t, attempts[0], r.span("send jobs").SpanContext(), trace.SpanKindConsumer)
			wantChild(t, attempts[1], r.span("send jobs").SpanContext(), trace.SpanKindConsumer)
			wantChild(t, r.span("send sizes"), attempts[1].SpanContext(), trace.SpanKindProducer)
			wantChild(t, r.span("process sizes"), r.span("send sizes").SpanContext(), trace.SpanKindConsumer)
			wantChild(t, r.span("request double"), r.span("process sizes").SpanContext(), trace.SpanKindClient)
			wantChild(t, r.span("respond double"), r.span("request double").SpanContext(), trace.SpanKindServer)
			wantAttributes(t, attempts[1], attrs{
				semconv.MessagingSystemNameKey: system, semconv.ServerAddressKey: broker.Hostname(), semconv.ServerPortKey: broker.Port(),
				semconv.MessagingOperationNameKey: "process", semconv.MessagingOperationTypeKey: "process",
				semconv.MessagingDestinationNameKey: "jobs", semconv.MessagingMessageIDKey: "j1",
				semconv.MessagingMessageBodySizeKey: "3", semconv.ErrorTypeKey: "", "messaging.chanmq.message.attempt": "2",
			})
		})
	}
}

// sendRetryPipeAndAsk takes one job through each step, and returns the span that it began in.
func sendRetryPipeAndAsk(t *testing.T, r *rig) trace.SpanContext {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r.settle = func() { _ = r.conn.Drain(ctx) } // a span that it leaves open fails the test

	sizes, double := bind.Queue[int]("sizes"), bind.Service[int, int]("double")
	in := must(bind.Recv(ctx, r.conn, jobs, bind.WithRetry(bind.Delays(10*time.Millisecond))))
	out, last := must(bind.Send(ctx, r.conn, sizes)), must(bind.Recv(ctx, r.conn, sizes))
	server, client := must(bind.Serve(ctx, r.conn, double)), must(bind.Client(ctx, r.conn, double))
	go func() {
		_ = bind.Pipe(in, out, 1, func(_ context.Context, m *bind.Msg[string]) (int, error) {
			if m.Attempt == 1 {
				return 0, errors.New("busy")
			}
			return len(m.Value), nil
		})
	}()
	go func() {
		for req := range server.C {
			req.Reply(2 * req.Value)
		}
	}()

	traced, root := r.tracer.Start(ctx, "root")
	defer root.End()
	publish(traced, t, must(bind.Send(ctx, r.conn, jobs)), "job", bind.WithID("j1"))
	m, ok := <-last.C
	if !ok {
		t.Fatalf("nothing came through the pipe: %v", last.Err())
	}
	defer m.Ack()
	if got, err := client.Call(m.Context(), m.Value); got != 6 || err != nil {
		t.Fatalf("the reply is %d, %v", got, err)
	}
	return root.SpanContext()
}
