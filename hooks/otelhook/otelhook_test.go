package otelhook_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/hooks/otelhook"
)

type attrs = map[attribute.Key]string

var jobs = bind.Queue[string]("jobs")

func publish[T any](ctx context.Context, t *testing.T, s *bind.Sender[T], v T, opts ...bind.MsgOption) {
	t.Helper()
	if err := s.Publish(ctx, v, opts...); err != nil {
		t.Fatal(err)
	}
}

func TestTraceCrossesASend(t *testing.T) {
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		prices := bind.Topic[string]("prices.*")
		in, out := must(bind.Recv(ctx, r.conn, prices.Group("audit"))), must(bind.Send(ctx, r.conn, prices))
		ctx, root := r.tracer.Start(baggage.ContextWithBaggage(ctx, must(baggage.Parse("tenant=acme"))), "root")
		publish(ctx, t, out, "12.5", bind.WithName("prices.tea"), bind.WithID("p1"))
		root.End()

		m := <-in.C
		current := trace.SpanContextFromContext(m.Context())
		if got := baggage.FromContext(m.Context()).Member("tenant").Value(); got != "acme" {
			t.Errorf("the baggage has tenant=%q", got)
		}
		m.Ack()

		send, process := r.span("send prices.*"), r.span("process prices.*")
		wantChild(t, send, root.SpanContext(), trace.SpanKindProducer)
		wantChild(t, process, send.SpanContext(), trace.SpanKindConsumer)
		if links := process.Links(); len(links) != 1 || links[0].SpanContext.SpanID() != send.SpanContext().SpanID() || !current.Equal(process.SpanContext()) {
			t.Errorf("links %v; the message's context has span %v", links, current.SpanID())
		}
		both := attrs{
			"messaging.destination.template": "prices.*", "messaging.destination.name": "prices.tea",
			"messaging.message.id": "p1", "messaging.message.body.size": "4", "error.type": "",
		}
		wantAttributes(t, send, both)
		wantAttributes(t, process, both)
		wantAttributes(t, send, attrs{"messaging.operation.type": "send", "messaging.consumer.group.name": ""})
		wantAttributes(t, process, attrs{"messaging.operation.type": "process", "messaging.consumer.group.name": "audit"})
	})
}

func TestTraceCrossesRetriesAndReplay(t *testing.T) {
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		in := must(bind.Recv(ctx, r.conn, jobs, bind.WithRetry(bind.Delays(time.Hour))))
		must(bind.Send(ctx, r.conn, jobs)).C <- "job"
		(<-in.C).Retry(errors.New("busy"))
		(<-in.C).Retry(errors.New("busy"))
		r.ended("process jobs", 2)
		for f, err := range bind.Failures(ctx, r.conn, jobs) {
			if err := must(f, err).Replay(ctx); err != nil {
				t.Fatal(err)
			}
		}
		(<-in.C).Ack()

		attempts, sends := r.ended("process jobs", 3), r.ended("send jobs", 2)
		wantChild(t, attempts[0], sends[0].SpanContext(), trace.SpanKindConsumer)
		wantChild(t, attempts[1], sends[0].SpanContext(), trace.SpanKindConsumer)
		wantChild(t, sends[1], sends[0].SpanContext(), trace.SpanKindProducer)
		wantChild(t, attempts[2], sends[1].SpanContext(), trace.SpanKindConsumer)
		wantAttributes(t, attempts[1], attrs{"messaging.chanmq.message.attempt": "2", "error.type": "*errors.errorString"})
		if failed, acked := attempts[1].Status(), attempts[2].Status(); failed.Code != codes.Error || failed.Description != "busy" || acked.Code != codes.Unset {
			t.Errorf("the statuses are %v and %v", failed, acked)
		}
	})
}

func TestTraceCrossesPipe(t *testing.T) {
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		sizes := bind.Queue[int]("sizes")
		in, out, last := must(bind.Recv(ctx, r.conn, jobs)), must(bind.Send(ctx, r.conn, sizes)), must(bind.Recv(ctx, r.conn, sizes))
		go func() {
			_ = bind.Pipe(in, out, 1, func(_ context.Context, m *bind.Msg[string]) (int, error) { return len(m.Value), nil })
		}()
		publish(ctx, t, must(bind.Send(ctx, r.conn, jobs)), "job")
		(<-last.C).Ack()

		wantChild(t, r.span("process jobs"), r.span("send jobs").SpanContext(), trace.SpanKindConsumer)
		wantChild(t, r.span("send sizes"), r.span("process jobs").SpanContext(), trace.SpanKindProducer)
		wantChild(t, r.span("process sizes"), r.span("send sizes").SpanContext(), trace.SpanKindConsumer)
	})
}

func TestTraceCrossesRequests(t *testing.T) {
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		echo := bind.Service[string, string]("echo")
		client := must(bind.Client(ctx, r.conn, echo, bind.WithTimeout(time.Second)))
		_, _ = client.Call(ctx, "nobody")
		server := must(bind.Serve(ctx, r.conn, echo))
		go func() {
			_ = server.Each(1, func(ctx context.Context, req *bind.Request[string, string]) (string, error) {
				_, span := r.tracer.Start(ctx, "work on "+req.Value)
				defer span.End()
				switch req.Value {
				case "bad":
					return "", &bind.RemoteError{Code: "404", Message: "no such thing"}
				case "slow":
					time.Sleep(time.Minute)
				}
				return req.Value, nil
			})
		}()
		for _, v := range []string{"good", "bad", "slow"} {
			_, _ = client.Call(ctx, v)
		}
		time.Sleep(time.Hour)

		requests, responses := r.ended("request echo", 4), r.ended("respond echo", 3)
		for i, want := range []string{"no_responders", "", "remote", "timeout"} {
			wantAttributes(t, requests[i], attrs{"error.type": want})
		}
		for i, span := range responses {
			wantChild(t, span, requests[i+1].SpanContext(), trace.SpanKindServer)
		}
		wantAttributes(t, responses[1], attrs{"error.type": "remote"})
		if got := r.series("chanmq.events", "chanmq.event.kind"); got["unanswered"] != 2 {
			t.Errorf("chanmq.events = %v, want the first call and the last unanswered", got)
		}
		wantChild(t, r.span("work on good"), responses[0].SpanContext(), trace.SpanKindInternal)
		if kind := requests[1].SpanKind(); kind != trace.SpanKindClient {
			t.Errorf("a request is a %v span", kind)
		}
	})
}

func TestEveryWayOutEndsItsSpan(t *testing.T) {
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		in, out := must(bind.Recv(ctx, r.conn, jobs, bind.WithMaxHold(time.Minute))), must(bind.Send(ctx, r.conn, jobs))
		out.C <- "job"
		(<-in.C).Postpone(time.Second)
		<-(<-in.C).Context().Done() // held too long
		m := <-in.C
		m.AckAfter(out.Go(m.Context(), "next"))
		(<-in.C).Context() // held at Close

		survey := bind.Survey[int, int]("survey")
		server := must(bind.Serve(ctx, r.conn, survey))
		replies := must(bind.Client(ctx, r.conn, survey)).Gather(ctx, 1, bind.WithCount(1))
		(<-server.C).Reply(2)
		for f := range replies {
			must(f.Wait(ctx))
		}
		wantAttributes(t, r.span("request survey"), attrs{"error.type": ""})
	})
}

func TestMetricsHaveFewSeries(t *testing.T) {
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		prices := bind.Topic[float64]("prices.*").Route(func(v float64) string { return fmt.Sprint("prices.", v) })
		in, out := must(bind.Recv(ctx, r.conn, prices.Group("audit"))), must(bind.Send(ctx, r.conn, prices))
		for i := range 50 {
			publish(ctx, t, out, float64(i))
			if m := <-in.C; i%10 == 0 {
				m.Reject(fmt.Errorf("price %d: %w", i, context.DeadlineExceeded))
			} else {
				m.Ack()
			}
		}
		if err := out.Publish(ctx, math.NaN()); !errors.Is(err, chanmq.ErrEncode) {
			t.Fatal(err)
		}
		for name, want := range map[string]map[string]int64{
			"messaging.client.sent.messages":      {"": 50},
			"messaging.client.operation.duration": {"": 50},
			"messaging.client.consumed.messages":  {"": 50},
			"messaging.process.duration":          {"": 45, "timeout": 5},
		} {
			if got := r.series(name, "error.type"); !maps.Equal(got, want) {
				t.Errorf("%s = %v, want %v", name, got, want)
			}
		}
		r.hooks.Event(chanmq.Event{Kind: chanmq.EventDropped, Count: 7})
		if got := r.series("chanmq.events", "chanmq.event.kind"); got["failed"] != 5 || got["dropped"] != 7 || got["unsent"] != 1 {
			t.Errorf("chanmq.events = %v", got)
		}
	})
}

func TestHeadersOfOtherClients(t *testing.T) {
	const foreign = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	run(t, func(t *testing.T, ctx context.Context, r *rig) {
		ambient, root := r.tracer.Start(ctx, "start-up")
		defer root.End()
		for header, want := range map[string]string{foreign: "b7ad6b7169203331", "garbage": "0000000000000000", "": "0000000000000000"} {
			_, done := r.hooks.Receive(ambient, chanmq.Operation{Address: header, Header: map[string]string{"Traceparent": header}})
			done(nil)
			if got := r.span("process " + header).Parent().SpanID().String(); got != want {
				t.Errorf("with traceparent %q the parent is %s, want %s", header, got, want)
			}
		}

		op := chanmq.Operation{System: "nats", Server: "[::1]:4222,[::1]:4223", Address: "relayed", Header: map[string]string{"Traceparent": foreign, "Tracestate": "a=b"}}
		r.hooks.Send(ctx, op)(chanmq.ErrDenied)
		if span := r.span("send relayed"); span.Parent().SpanID().String() != "b7ad6b7169203331" || len(op.Header) != 2 || op.Header["tracestate"] != "a=b" {
			t.Errorf("a relayed message has parent %v and headers %v", span.Parent().SpanID(), op.Header)
		}
		wantAttributes(t, r.span("send relayed"), attrs{
			"messaging.system.name": "nats", "server.address": "::1", "server.port": "4222", "error.type": "denied",
			"messaging.destination.name": "relayed", "messaging.destination.template": "",
		})

		r.hooks.Send(ambient, op)(nil)
		sends := r.ended("send relayed", 2)
		wantChild(t, sends[1], root.SpanContext(), trace.SpanKindProducer)
		if links := sends[1].Links(); len(op.Header) != 1 || len(links) != 1 || links[0].SpanContext.SpanID() != sends[0].SpanContext().SpanID() {
			t.Errorf("sent on in another trace, it has headers %v and links %v", op.Header, links)
		}
	})
}

func TestWithoutAnSDKNoHeaderIsAdded(t *testing.T) {
	op := chanmq.Operation{Address: "jobs", Header: map[string]string{}}
	must(otelhook.New(otelhook.Config{})).Send(t.Context(), op)(nil)
	if len(op.Header) != 0 {
		t.Errorf("the headers are %v", op.Header)
	}
}
