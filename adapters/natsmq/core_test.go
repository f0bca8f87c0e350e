package natsmq_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
	"github.com/chanmq/chanmq/internal/servers"
)

func TestOverflowIsCountedExactly(t *testing.T) {
	for query, kept := range map[string]int{"buffer_messages=100": 100, "buffer_bytes=10100": 100, "buffer_bytes=1": 1} {
		t.Run(query, func(t *testing.T) {
			s := chanmqtest.NATS(t)
			conn, notices := dial(t, s.URL()+"?"+query)
			sub := subscribe(t, conn, adapters.Address{Kind: adapters.Topic, Name: "t"})
			nc, _ := plain(t, s.DirectURL())
			const sent = 5000
			for i := range sent {
				check(t, nc.Publish("t", fmt.Appendf(nil, "%100d", i)))
			}
			dropped := 0
			for dropped < sent-kept {
				n := next(t, notices)
				equal(t, "the notice", n.Kind, adapters.Dropped)
				dropped += n.Count
			}
			equal(t, "the number dropped", dropped, sent-kept)

			check(t, sub.Stop(limited(t)))
			for i, m := range receive(t, sub, kept) {
				equal(t, "a kept message", strings.TrimSpace(string(m.Body)), fmt.Sprint(i))
			}
			_, err := sub.Receive(limited(t), make([]adapters.Message, 1))
			equal(t, "the end", err, io.EOF)
		})
	}
}

func TestSilentLinkIsNoticed(t *testing.T) {
	s := chanmqtest.NATS(t)
	ctx := limited(t)
	conn, _ := dial(t, s.URL()+"?heartbeat=500ms")
	pub := must(conn.Publisher(ctx, adapters.Address{Kind: adapters.Topic, Name: "t"}))(t)
	s.Freeze()
	defer s.Thaw()

	// Enough to block in a write, under the lock that nats.go's own pings need.
	batch := make([]adapters.Message, 100)
	body := make([]byte, 1<<20)
	for i := range batch {
		batch[i] = adapters.Message{Name: "t", Body: body}
	}
	began := time.Now()
	if err := pub.Publish(ctx, batch)(ctx); err == nil || adapters.Permanent(err) {
		t.Fatalf("publishing on a frozen link gave %v", err)
	}
	if err := conn.Watch(ctx); !strings.Contains(err.Error(), "silent") || time.Since(began) > 30*time.Second {
		t.Fatalf("after %v, Watch gave %v", time.Since(began), err)
	}
	check(t, pub.Close(ctx))
}

func TestRequestAgesInTheBuffer(t *testing.T) {
	s := chanmqtest.NATS(t)
	conn, notices := dial(t, s.URL()+"?buffer_messages=3")
	sub := subscribe(t, conn, adapters.Address{Kind: adapters.Service, Name: "s"})
	nc, _ := plain(t, s.DirectURL())
	for _, reply := range []string{"_INBOX.a.b.ttl-1", "_INBOX.a.b.ttl-3600000", "_INBOX.plain", "_INBOX.dropped"} {
		check(t, nc.PublishRequest("s", reply, nil))
	}
	equal(t, "the notice", next(t, notices).Kind, adapters.Dropped) // so the others are in the buffer
	check(t, sub.Stop(limited(t)))
	time.Sleep(10 * time.Millisecond) // the age under test
	got := receive(t, sub, 3)
	if got[0].Timeout >= 0 || got[1].Timeout <= 0 || got[1].Timeout >= time.Hour || got[2].Timeout != 0 {
		t.Fatalf("the time-outs are %v, %v and %v", got[0].Timeout, got[1].Timeout, got[2].Timeout)
	}
}

func TestWildcardNeverCommandsTheServer(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	send(t, open(t, s.URL()), bind.Queue[int]("kept"))
	anything := send(t, open(t, strings.Replace(s.URL(), "jetstream", "nats", 1)), bind.Topic[string](">"))
	refused(t, anything.Publish(ctx, "", bind.WithName("$JS.API.STREAM.DELETE.chanmq_queue_kept")), chanmq.ErrInvalidName)
	refused(t, anything.Publish(ctx, "", bind.WithName(strings.Repeat("x", 5000))), chanmq.ErrInvalidName)
	check(t, anything.Publish(ctx, "", bind.WithName("fine")))
}

func TestJetStreamIsMissing(t *testing.T) {
	conn := open(t, strings.Replace(chanmqtest.NATS(t).URL(), "nats", "jetstream", 1))
	_, err := bind.Recv(limited(t), conn, bind.Queue[int]("q"))
	refused(t, err, errors.ErrUnsupported, "-js")
}

func TestUnbindingFreesTheServer(t *testing.T) {
	s := startServer(t)
	ctx, conn := limited(t), open(t, "jetstream://"+s.Addr())
	_, js := plain(t, "nats://"+s.Addr())
	for range 20 {
		check(t, recv(t, conn, bind.Topic[int]("t")).Close())
		check(t, send(t, conn, bind.Topic[int]("t")).Close())
		check(t, must(bind.Client(ctx, conn, bind.Service[int, int]("s")))(t).Close())
		check(t, must(bind.Serve(ctx, conn, bind.Survey[int, int]("s")))(t).Close())
	}
	eventually(t, "no subscription is left", func() bool {
		left := 0
		for _, c := range must(s.Server().Connz(nil))(t).Conns {
			left += int(c.NumSubs)
		}
		return left == 0
	})
	equal(t, "the number of consumers", streamOf(t, js, "chanmq_topic_t").State.Consumers, 0)
}

func queueGroupOf(t *testing.T, s *servers.NATS, subject string) string {
	t.Helper()
	subs := must(s.Server().Subsz(&server.SubszOptions{Subscriptions: true, Account: server.DEFAULT_GLOBAL_ACCOUNT, Test: subject}))(t).Subs
	equal(t, "the number of subscriptions", len(subs), 1)
	return subs[0].Queue
}

func TestLargeBatchesAreConfirmedByTheirOwnPings(t *testing.T) {
	s := chanmqtest.NATS(t)
	ctx := limited(t)
	conn, _ := dial(t, s.URL())
	pub := must(conn.Publisher(ctx, adapters.Address{Kind: adapters.Topic, Name: "t"}))(t)
	publish := func() func(context.Context) error {
		return pub.Publish(ctx, slices.Repeat([]adapters.Message{{Name: "t"}}, 1000))
	}
	first, second := publish(), publish()
	check(t, first(ctx))
	check(t, second(ctx))

	// An earlier pong says nothing of a later batch, and Close waits for none.
	s.Freeze()
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	refused(t, publish()(brief), context.DeadlineExceeded)
	check(t, pub.Close(ctx))
	s.Thaw()
}
