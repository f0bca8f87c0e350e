// Command tour shows chanmq on real brokers, with nothing to install: it starts NATS and nsqd inside this process.
//
//	go run ./examples/tour
//	go run ./examples/tour -rabbitmq amqp://localhost
//
// On RabbitMQ it uses durable queues whose names begin with "tour-", and leaves them there, empty.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"time"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/nsqmq"
	_ "github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/internal/servers"
)

func main() {
	rabbitURL := flag.String("rabbitmq", "", "the URL of a RabbitMQ to include, such as amqp://localhost")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, os.Stdout, *rabbitURL); err != nil {
		fmt.Fprintln(os.Stderr, "tour:", err)
		os.Exit(1)
	}
}

// tour is the connections that every step uses.
type tour struct {
	out                  io.Writer
	nats, jetstream, nsq *chanmq.Conn
	rabbit               *chanmq.Conn // nil without a URL
	nsqd                 servers.Server
}

func run(ctx context.Context, out io.Writer, rabbitURL string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	// A program of your own has brokers already, and its tests get them from package chanmqtest.
	natsServer, err := servers.StartJetStream()
	if err != nil {
		return err
	}
	defer natsServer.Close()
	nsqd, err := servers.StartNSQD()
	if err != nil {
		return err
	}
	defer nsqd.Close()

	t := &tour{out: out, nsqd: nsqd}
	var names []string
	var conns []*chanmq.Conn
	for _, broker := range []struct {
		name, url string
		conn      **chanmq.Conn
	}{
		{"NATS", "nats://" + natsServer.Addr(), &t.nats},
		{"JetStream", "jetstream://" + natsServer.Addr(), &t.jetstream},
		{"NSQ", "nsq://" + nsqd.Addr(), &t.nsq},
		{"RabbitMQ", rabbitURL, &t.rabbit},
	} {
		if broker.url == "" {
			continue
		}
		// The default logger would report the outage that the tour causes on purpose.
		conn, err := chanmq.Open(ctx, broker.url, chanmq.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			return err
		}
		defer conn.Close()
		*broker.conn, names, conns = conn, append(names, broker.name), append(conns, conn)
	}

	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Range over a queue", t.rangeOverAQueue},
		{"One select over several brokers", t.selectOverBrokers},
		{"The same channels through a broker's restart", t.rideOutARestart},
		{"One select over futures from two brokers", t.selectOverFutures},
	} {
		t.say("%d. %s", i+1, step.title)
		stepCtx, done := context.WithCancel(ctx) // its receivers end with it
		err := step.run(stepCtx)
		done()
		if err != nil {
			return fmt.Errorf("step %d: %w", i+1, errors.Join(err, context.Cause(ctx)))
		}
		t.say("")
	}

	t.say("5. Drain")
	if err := chanmq.Drain(ctx, conns...); err != nil {
		return err
	}
	for i, conn := range conns {
		stats := conn.Stats()
		t.say("   %-9s  sent %d, received %d, unsent %d", names[i], stats.Sent, stats.Received, stats.Unsent)
	}
	return nil
}

func (t *tour) say(format string, args ...any) { fmt.Fprintf(t.out, format+"\n", args...) }
