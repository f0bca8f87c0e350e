package natsmq_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

func TestPlainPubSub(t *testing.T) {
	s := chanmqtest.NATS(t)
	ctx, conn := limited(t), open(t, s.URL())
	nc, _ := plain(t, s.DirectURL())

	theirs := must(nc.SubscribeSync("out"))(t)
	check(t, nc.Flush())
	out := send(t, conn, bind.Topic[int]("out"))
	check(t, out.Publish(ctx, 1))
	m := must(theirs.NextMsg(patience))(t)
	equal(t, "a bare message", fmt.Sprintf("%s %q %v", m.Data, m.Reply, m.Header == nil), `1 "" true`)

	check(t, out.Publish(ctx, 2, bind.WithID("id-2"), bind.WithHeader("Tenant", "100% acme"),
		bind.WithHeader("Nats-Rollup", "all"), bind.WithHeader("a key", " x\r\nNats-TTL: 1")))
	equal(t, "the headers on the wire", fmt.Sprint(must(theirs.NextMsg(patience))(t).Header),
		"map[Chanmq-Key-Nats%2DRollup:[all] Chanmq-Key-a+key:[chanmq%:+x%0D%0ANats-TTL%3A+1] Nats-Msg-Id:[id-2] Tenant:[100% acme]]")

	in := recv(t, conn, bind.Topic[int]("in.*"))
	check(t, nc.PublishMsg(&nats.Msg{Subject: "in.eu", Data: []byte("3"), Header: nats.Header{"Via": {"a", "b"}, "Nats-Msg-Id": {"x"}}}))
	got := next(t, in.C)
	got.Ack()
	equal(t, "what arrived", fmt.Sprintf("%d %s %s %v", got.Value, got.Name, got.ID, got.Header), "3 in.eu x map[Via:a, b]")
}

func TestGroupIsAQueueGroup(t *testing.T) {
	s := startServer(t)
	recv(t, open(t, "nats://"+s.Addr()), bind.Topic[int]("jobs").Group("workers"))
	equal(t, "the queue group", queueGroupOf(t, s, "jobs"), "workers")
}

func TestPlainJetStream(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	_, js := plain(t, s.DirectURL())

	receipt := must(send(t, conn, bind.Queue[int]("out")).Go(ctx, 1, bind.WithID("id-1")).Wait(ctx))(t)
	equal(t, "the receipt", receipt, bind.Receipt{ID: "id-1", Position: 1})
	theirs := must(js.CreateConsumer(ctx, "chanmq_queue_out", jetstream.ConsumerConfig{Durable: "plain"}))(t)
	m := must(theirs.Next())(t)
	equal(t, "the stored message", fmt.Sprintf("%s %s %v", m.Subject(), m.Data(), m.Headers()), "out 1 map[Nats-Msg-Id:[id-1]]")

	in := recv(t, conn, bind.Queue[int]("in"), bind.WithRetry(bind.Delays(time.Millisecond)))
	must(js.Publish(ctx, "in", []byte("2")))(t)
	first := next(t, in.C)
	first.Retry(errors.New("again"))
	again := next(t, in.C)
	again.Ack()
	equal(t, "the ID of a redelivery", again.ID, first.ID)
	equal(t, "its attempt", again.Attempt, 2)
	if !regexp.MustCompile(`^chanmq_queue_in:1:\d{19}$`).MatchString(first.ID) {
		t.Fatalf("a message with no ID was given %q", first.ID)
	}
}

func TestPlainRequests(t *testing.T) {
	s := chanmqtest.NATS(t)
	ctx, conn := limited(t), open(t, s.URL())
	nc, _ := plain(t, s.DirectURL())

	requests := make(chan *nats.Msg, 1)
	must(nc.ChanSubscribe("theirs", requests))(t)
	check(t, nc.Flush())
	call := must(bind.Client(ctx, conn, bind.Service[string, string]("theirs")))(t).Go(ctx, "ping")
	request := next(t, requests)
	equal(t, "the number of headers", len(request.Header), 0)
	if !regexp.MustCompile(`^_INBOX\.[a-z0-9]{24}\.[a-z0-9]+\.ttl-\d{1,5}$`).MatchString(request.Reply) {
		t.Fatalf("the reply subject is %q", request.Reply)
	}
	check(t, request.Respond([]byte("pong")))
	equal(t, "their reply", must(call.Wait(ctx))(t), "pong")

	serve(t, conn, "ours", func(_ context.Context, r *bind.Request[string, string]) (string, error) {
		if r.Value == "bad" {
			return "", &bind.RemoteError{Code: "404", Message: "no such thing"}
		}
		return r.Value + "!", nil
	})
	check(t, nc.Publish("ours", []byte("wants no reply")))
	reply := must(nc.Request("ours", []byte("hi"), patience))(t)
	equal(t, "our reply", fmt.Sprintf("%s %v", reply.Data, reply.Header), "hi! map[]")
	reply = must(nc.Request("ours", []byte("bad"), patience))(t)
	equal(t, "our failure", reply.Header.Get(micro.ErrorCodeHeader)+" "+reply.Header.Get(micro.ErrorHeader), "404 no such thing")
}

func TestMicroService(t *testing.T) {
	s := chanmqtest.NATS(t)
	ctx, conn := limited(t), open(t, s.URL())
	nc, _ := plain(t, s.DirectURL())
	service := must(micro.AddService(nc, micro.Config{Name: "who", Version: "1.0.0", Endpoint: &micro.EndpointConfig{
		Subject: "who",
		Handler: micro.HandlerFunc(func(r micro.Request) {
			if string(r.Data()) == "bad" {
				_ = r.Error("418", "a teapot", nil) // the caller's assertion covers it
			} else {
				_ = r.Respond([]byte("micro"))
			}
		}),
	}}))(t)
	defer service.Stop() //nolint:errcheck // the connection closes next
	check(t, nc.Flush())

	client := must(bind.Client(ctx, conn, bind.Service[string, string]("who")))(t)
	_, err := client.Call(ctx, "bad")
	remote, ok := errors.AsType[*bind.RemoteError](err)
	if !ok || remote.Code != "418" || remote.Message != "a teapot" {
		t.Fatalf("got %v, want micro's error", err)
	}

	// In one queue group, each request goes to one of the two.
	serve(t, conn, "who", func(context.Context, *bind.Request[string, string]) (string, error) { return "chanmq", nil })
	before := service.Stats().Endpoints[0].NumRequests
	answers := map[string]int{}
	for range 100 {
		answers[must(client.Call(ctx, "?"))(t)]++
	}
	if answers["micro"] == 0 || answers["chanmq"] == 0 {
		t.Fatalf("the answers came from %v", answers)
	}
	if served := service.Stats().Endpoints[0].NumRequests - before; served > answers["micro"]+1 {
		t.Fatalf("micro served %d requests, but its answer won only %d", served, answers["micro"])
	}
}

func TestStreamAckIsNotAReply(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	events := conn.Events(ctx)
	_, js := plain(t, s.DirectURL())
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "AUDIT", Subjects: []string{"audited"}}))(t)

	requests := must(bind.Serve(ctx, conn, bind.Service[string, string]("audited")))(t)
	call := must(bind.Client(ctx, conn, bind.Service[string, string]("audited")))(t).Go(ctx, "hi")
	awaitEvent(t, events, chanmq.EventWarning, `stream "AUDIT"`)
	next(t, requests.C).Reply("the real one")
	equal(t, "the reply", must(call.Wait(ctx))(t), "the real one")

	const lookalike = `{"stream":"AUDIT","seq":1}`
	serve(t, conn, "free", func(context.Context, *bind.Request[string, string]) (string, error) { return lookalike, nil })
	client := must(bind.Client(ctx, conn, bind.Service[string, string]("free")))(t)
	equal(t, "a reply that looks like an ack", must(client.Call(ctx, "hi"))(t), lookalike)
}

func serve(t *testing.T, conn *chanmq.Conn, name string, f func(context.Context, *bind.Request[string, string]) (string, error)) {
	t.Helper()
	responder := must(bind.Serve(limited(t), conn, bind.Service[string, string](name)))(t)
	done := make(chan error, 1)
	go func() { done <- responder.Each(1, f) }()
	t.Cleanup(func() {
		check(t, responder.Close())
		check(t, next(t, done))
	})
}

// Taken for the server's word, it would have the request sent again after an outage.
func TestAPlainRespondersStatusIsAReply(t *testing.T) {
	s := chanmqtest.NATS(t)
	nc, _ := plain(t, s.DirectURL())
	must(nc.Subscribe("busy", func(m *nats.Msg) {
		_ = m.RespondMsg(&nats.Msg{Header: nats.Header{"Status": {"503"}}}) // or the call times out
	}))(t)
	check(t, nc.Flush())
	client := must(bind.Client(limited(t), open(t, s.URL()), bind.Service[string, string]("busy")))(t)
	equal(t, "the reply", must(client.Call(limited(t), "x"))(t), "")
}
