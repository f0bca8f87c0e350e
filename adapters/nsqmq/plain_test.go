package nsqmq

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

type order struct {
	N int `json:"n"`
}

var orders = bind.Queue[order]("orders")

func connect(t *testing.T, config Config) *chanmq.Conn {
	t.Helper()
	conn, err := chanmq.OpenBroker(limited(t), config, chanmq.WithLogger(slog.New(slog.DiscardHandler)))
	check(t, err)
	t.Cleanup(func() { check(t, conn.Close()) })
	return conn
}

func next[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	arrived := false
	select {
	case v, arrived = <-c:
	case <-time.After(patience):
	}
	if !arrived {
		t.Fatal("nothing arrived")
	}
	return v
}

// consume returns the bodies that a go-nsq Consumer gets from now on.
func (d daemon) consume(t *testing.T, topic, channel string) <-chan string {
	t.Helper()
	consumer, err := nsq.NewConsumer(topic, channel, nsq.NewConfig())
	check(t, err)
	consumer.SetLogger(nil, nsq.LogLevelError)
	bodies := make(chan string, 100)
	consumer.AddHandler(nsq.HandlerFunc(func(m *nsq.Message) error {
		bodies <- string(m.Body)
		return nil
	}))
	check(t, consumer.ConnectToNSQD(d.Addr()))
	t.Cleanup(func() {
		consumer.Stop()
		<-consumer.StopChan
	})
	eventually(t, "the consumer subscribes", func() bool { return d.channel(topic, channel).ClientCount == 1 })
	return bodies
}

// post sends a body as curl -d does.
func (d daemon) post(ctx context.Context, t *testing.T, path, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.HTTPAddr()+path, strings.NewReader(body))
	check(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	check(t, err)
	check(t, resp.Body.Close())
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("POST %s: %s", path, resp.Status)
	}
}

func TestPlainSendersReachUs(t *testing.T) {
	ctx, d := limited(t), startNSQD(t)
	conn := connect(t, d.config())
	producer, err := nsq.NewProducer(d.Addr(), nsq.NewConfig())
	check(t, err)
	producer.SetLogger(nil, nsq.LogLevelError)
	defer producer.Stop()

	check(t, producer.Publish("orders", []byte(`{"n":1}`)))
	d.post(ctx, t, "/pub?topic=orders", "{\"n\": 2}\r\n")
	d.post(ctx, t, "/mpub?topic=orders", "{\"n\":3}\nnot JSON\n{\"n\":4}\n")
	d.post(ctx, t, "/pub?topic=orders", "chanmq/1 id=five&h.Tenant=acme\n{\"n\":5}")

	in, err := bind.Recv(ctx, conn, orders)
	check(t, err)
	for n := 1; n <= 5; n++ {
		m := next(t, in.C)
		if m.Value.N != n || m.ID == "" || n == 5 && (m.ID != "five" || m.Header["Tenant"] != "acme") {
			t.Errorf("message %d is %+v with ID %q and header %v", n, m.Value, m.ID, m.Header)
		}
		m.Ack()
	}
	if got := next(t, d.consume(t, "failure.orders", "chanmq")); !strings.HasSuffix(got, "\nnot JSON") {
		t.Errorf("the failure queue holds %q", got)
	}
}

func TestPlainConsumersReadOursAndSeeNoRetry(t *testing.T) {
	ctx, d := limited(t), startNSQD(t)
	conn := connect(t, d.config())
	out, err := bind.Send(ctx, conn, bind.Topic[order]("orders"))
	check(t, err)
	check(t, out.Publish(ctx, order{1}))
	bodies := d.consume(t, "orders", "legacy")
	if got := next(t, bodies); got != `{"n":1}` {
		t.Errorf("a consumer that came late got %q", got)
	}

	in, err := bind.Recv(ctx, conn, orders, bind.WithRetry(bind.Delays(time.Millisecond)))
	check(t, err)
	check(t, out.Publish(ctx, order{2}))
	next(t, in.C).Retry(errors.New("not yet"))
	m := next(t, in.C)
	if m.Ack(); m.Value.N != 2 || m.Attempt != 2 {
		t.Errorf("got attempt %d of %+v", m.Attempt, m.Value)
	}
	check(t, out.Publish(ctx, order{3}))
	for _, want := range []string{`{"n":2}`, `{"n":3}`} {
		if got := next(t, bodies); got != want {
			t.Errorf("the plain consumer got %q, want %q", got, want)
		}
	}
}

func TestPlainConsumerReadsAQueueByItsChannel(t *testing.T) {
	ctx, d := limited(t), startNSQD(t)
	config := d.config()
	config.Channel = "legacy"
	out, err := bind.Send(ctx, connect(t, config), orders)
	check(t, err)
	check(t, out.Publish(ctx, order{1}))
	if got := next(t, d.consume(t, "orders", "legacy")); got != `{"n":1}` || len(d.objects()) != 2 {
		t.Errorf("got %q, and nsqd has %q", got, d.objects())
	}
}

func TestPlainCallerIsAnswered(t *testing.T) {
	ctx, d := limited(t), startNSQD(t)
	server, err := bind.Serve(ctx, connect(t, d.config()), bind.Service[order, order]("double"))
	check(t, err)
	answers := d.consume(t, "answers#ephemeral", "me#ephemeral")
	d.post(ctx, t, "/pub?topic=double", "chanmq/1 reply=answers%23ephemeral&corr=7\n{\"n\":21}")
	req := next(t, server.C)
	req.Reply(order{2 * req.Value.N})
	if got, want := next(t, answers), "chanmq/1 corr=7\n{\"n\":42}"; got != want {
		t.Errorf("the reply is %q, want %q", got, want)
	}
}

func TestExistingEphemeralTopicCanBeWatched(t *testing.T) {
	ctx, d := limited(t), startNSQD(t)
	in, err := bind.Recv(ctx, connect(t, d.config()), bind.Topic[string]("logs#ephemeral"))
	check(t, err)
	d.post(ctx, t, "/pub?topic=logs%23ephemeral", "started")
	m := next(t, in.C)
	if m.Ack(); m.Value != "started" {
		t.Errorf("received %q", m.Value)
	}
}
