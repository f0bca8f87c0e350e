package chanmqtest_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/nsqmq"
	_ "github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

var notes = bind.Queue[string]("notes")

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, url string) *chanmq.Conn {
	t.Helper()
	conn, err := chanmq.Open(within(t, time.Minute), url)
	succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func store(t *testing.T, url, note string) {
	t.Helper()
	conn := connect(t, url)
	sender, err := bind.Send(t.Context(), conn, notes)
	succeed(t, err)
	succeed(t, sender.Publish(within(t, time.Minute), note))
	succeed(t, conn.Close())
}

func wantFirstNote(t *testing.T, url, want string) {
	t.Helper()
	receiver, err := bind.Recv(within(t, time.Minute), connect(t, url), notes)
	succeed(t, err)
	m, ok := <-receiver.C
	if !ok {
		t.Fatalf("no note came: %v", receiver.Err())
	}
	m.Ack()
	if m.Value != want {
		t.Errorf("the first note is %q, want %q", m.Value, want)
	}
}

func awaitLinks(t *testing.T, broker *chanmqtest.Server, open bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); (broker.Connections() > 0) != open; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d links are open", broker.Connections())
		}
	}
}

func TestStoredBrokers(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *chanmqtest.Server{
		"JetStream": chanmqtest.JetStream, "NSQ": chanmqtest.NSQ, "RabbitMQ": chanmqtest.RabbitMQ,
	} {
		t.Run(name, func(t *testing.T) {
			chanmqtest.CheckLeaks(t)
			broker := start(t)
			store(t, broker.URL(), "kept")

			t.Run("Fresh is empty, and may be left stopped", func(t *testing.T) {
				chanmqtest.CheckLeaks(t)
				fresh := broker.Fresh(t)
				store(t, fresh.URL(), "other")
				wantFirstNote(t, fresh.DirectURL(), "other")
				fresh.Stop()
			})
			succeed(t, connect(t, broker.DirectURL()).Close())

			broker.Stop()
			if conn, err := chanmq.Open(within(t, time.Second), broker.URL()); err == nil {
				conn.Close()
				t.Error("a stopped broker took a client")
			}
			broker.Start()
			wantFirstNote(t, broker.URL(), "kept")
		})
	}
}

func TestFaultsReachURLAndSpareDirectURL(t *testing.T) {
	chanmqtest.CheckLeaks(t)
	broker := chanmqtest.NATS(t)
	direct := connect(t, broker.DirectURL())
	awaitLinks(t, broker, false)
	conn := connect(t, broker.URL())
	awaitLinks(t, broker, true)

	broker.Freeze()
	if err := conn.Ping(within(t, 200*time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Ping on a frozen link returned %v", err)
	}
	succeed(t, direct.Ping(within(t, time.Minute)))
	broker.Thaw()

	broker.SetDelay(50 * time.Millisecond)
	start := time.Now()
	succeed(t, conn.Ping(within(t, time.Minute)))
	if took := time.Since(start); took < 100*time.Millisecond {
		t.Errorf("a round trip took %v, want twice the delay", took)
	}

	events := conn.Events(within(t, time.Minute))
	broker.Cut()
	for event := range events {
		if event.Kind == chanmq.EventDisconnected {
			return
		}
	}
	t.Error("Cut did not disconnect the client")
}

func TestNSQStopsDespiteASilentClient(t *testing.T) {
	chanmqtest.CheckLeaks(t)
	broker := chanmqtest.NSQ(t)
	silent, err := net.Dial("tcp", strings.TrimPrefix(broker.URL(), "nsq://"))
	succeed(t, err)
	defer silent.Close()
	store(t, broker.URL(), "kept") // by now nsqd has accepted the earlier link
	broker.Restart()
	wantFirstNote(t, broker.URL(), "kept")
}

func TestWhatADialToAStoppedBrokerMeets(t *testing.T) {
	chanmqtest.CheckLeaks(t)
	broker := chanmqtest.NATS(t)
	broker.Stop()
	if direct, err := net.Dial("tcp", strings.TrimPrefix(broker.DirectURL(), "nats://")); err == nil {
		direct.Close()
		t.Error("DirectURL took a connection")
	}
	link, err := net.Dial("tcp", strings.TrimPrefix(broker.URL(), "nats://"))
	succeed(t, err)
	defer link.Close()
	succeed(t, link.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := link.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a read through URL returned %v, want a close", err)
	}
}
