package natsmq_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/servers"
)

// patience bounds waits that end at once unless the test fails.
const patience = 60 * time.Second

var quiet = slog.New(slog.DiscardHandler)

// limited returns a context that outlasts the test's cleanups, but not a hang.
func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	return ctx
}

// must unwraps the result of a call that has to succeed: must(f())(t).
func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// refused checks an error's kind, and that its text has each hint.
func refused(t *testing.T, err, want error, hints ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, hint := range hints {
		if !strings.Contains(err.Error(), hint) {
			t.Fatalf("error %q does not mention %q", err, hint)
		}
	}
}

func next[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v, ok := <-c:
		if !ok {
			t.Fatal("the channel closed")
		}
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitEvent(t *testing.T, events <-chan chanmq.Event, kind chanmq.EventKind, hint string) chanmq.Event {
	t.Helper()
	for {
		if e := next(t, events); e.Kind == kind && (hint == "" || e.Err != nil && strings.Contains(e.Err.Error(), hint)) {
			return e
		}
	}
}

func startServer(t *testing.T, adjust ...func(*server.Options)) *servers.NATS {
	t.Helper()
	patient := func(o *server.Options) { o.AuthTimeout = patience.Seconds() }
	s := must(servers.StartJetStream(append(adjust, patient)...))(t)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func tryOpen(t *testing.T, b adapters.Broker) (*chanmq.Conn, error) {
	conn, err := chanmq.OpenBroker(limited(t), b, chanmq.WithLogger(quiet))
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() }) // tests that refuse sends leave them unsent
	}
	return conn, err
}

func open(t *testing.T, url string) *chanmq.Conn {
	t.Helper()
	return must(tryOpen(t, must(adapters.Parse(url))(t)))(t)
}

func recv[T any](t *testing.T, conn *chanmq.Conn, a bind.Address[T], opts ...bind.RecvOption) *bind.Receiver[T] {
	t.Helper()
	return must(bind.Recv(limited(t), conn, a, opts...))(t)
}

func send[T any](t *testing.T, conn *chanmq.Conn, a bind.Address[T]) *bind.Sender[T] {
	t.Helper()
	return must(bind.Send(limited(t), conn, a))(t)
}

// expect acks the next messages, which must have these values.
func expect[T comparable](t *testing.T, r *bind.Receiver[T], values ...T) {
	t.Helper()
	for _, want := range values {
		m := next(t, r.C)
		m.Ack()
		equal(t, "the next value", m.Value, want)
	}
}

// plain connects nats.go to the server of a URL with either scheme.
func plain(t *testing.T, url string, opts ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	t.Helper()
	nc := must(nats.Connect(strings.Replace(url, "jetstream://", "nats://", 1), append(opts, nats.Timeout(patience))...))(t)
	t.Cleanup(nc.Close)
	return nc, must(jetstream.New(nc))(t)
}

// dial opens the adapter alone, for what the engine would hide.
func dial(t *testing.T, url string) (adapters.Conn, <-chan adapters.Notice) {
	t.Helper()
	notices := make(chan adapters.Notice, 1024)
	connector := must(must(adapters.Parse(url))(t).Connector())(t)
	conn := must(connector.Dial(limited(t), func(n adapters.Notice) { notices <- n }))(t)
	ctx := limited(t)
	t.Cleanup(func() { check(t, conn.Close(ctx)) })
	return conn, notices
}

func subscribe(t *testing.T, conn adapters.Conn, a adapters.Address) adapters.Subscription {
	t.Helper()
	ctx := limited(t)
	sub := must(conn.Subscribe(ctx, a))(t)
	t.Cleanup(func() { check(t, sub.Close(ctx)) })
	return sub
}

func receive(t *testing.T, sub adapters.Subscription, n int) []adapters.Message {
	t.Helper()
	got := make([]adapters.Message, n)
	for have := 0; have < n; {
		have += must(sub.Receive(limited(t), got[have:]))(t)
	}
	return got
}

func consumerOf(t *testing.T, js jetstream.JetStream, stream, name string) *jetstream.ConsumerInfo {
	t.Helper()
	return must(js.Consumer(limited(t), stream, name))(t).CachedInfo()
}

// awaitPull waits until a consumer of the stream has an open pull.
func awaitPull(t *testing.T, js jetstream.JetStream, stream string) {
	t.Helper()
	ctx := limited(t)
	s := must(js.Stream(ctx, stream))(t)
	eventually(t, "a pull is open", func() bool {
		pulls := 0
		for o := range s.ListConsumers(ctx).Info() {
			pulls += o.NumWaiting
		}
		return pulls > 0
	})
}

func streamOf(t *testing.T, js jetstream.JetStream, name string) *jetstream.StreamInfo {
	t.Helper()
	return must(js.Stream(limited(t), name))(t).CachedInfo()
}
