package natsmq_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

var queue = adapters.Address{Kind: adapters.Queue, Name: "q"}

func fill(t *testing.T, js jetstream.JetStream, subject string, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		must(js.Publish(limited(t), subject, fmt.Append(nil, n)))(t)
	}
}

func outcomes(op adapters.Op, messages []adapters.Message) (all []adapters.Outcome) {
	for _, m := range messages {
		all = append(all, adapters.Outcome{Token: m.Token, Op: op})
	}
	return all
}

func TestWindowIsExact(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	_, js := plain(t, s.DirectURL())
	conn, _ := dial(t, s.URL()+"?ack_wait=1h")
	sub := subscribe(t, conn, queue)
	equal(t, "the lease", sub.Lease(), time.Hour)
	settledAt := func(pending int) {
		t.Helper()
		eventually(t, fmt.Sprint(pending, " are delivered and no pull is open"), func() bool {
			o := consumerOf(t, js, "chanmq_queue_q", "chanmq_queue_q")
			return o.NumAckPending == pending && o.NumWaiting == 0
		})
	}

	// A large pull is open when the window shrinks.
	check(t, sub.SetWindow(ctx, 1000))
	eventually(t, "a pull is open", func() bool { return consumerOf(t, js, "chanmq_queue_q", "chanmq_queue_q").NumWaiting == 1 })
	check(t, sub.SetWindow(ctx, 100))
	fill(t, js, "q", 0, 300)
	held := receive(t, sub, 100)
	settledAt(100)

	// One place in a large window is enough for a pull.
	check(t, sub.Settle(ctx, outcomes(adapters.Ack, held[:1])))
	held = append(held[1:], receive(t, sub, 1)...)
	settledAt(100)

	// What is handed back comes before anything new.
	check(t, sub.Settle(ctx, outcomes(adapters.Release, held)))
	for i, m := range receive(t, sub, 100) {
		equal(t, "a returned message", string(m.Body), fmt.Sprint(i+1))
	}
}

func TestBacklogOfLargeMessages(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	_, js := plain(t, s.DirectURL())
	conn, _ := dial(t, s.URL()+"?ack_wait=1h")
	sub := subscribe(t, conn, queue)
	const total = 80 // more than the server would buffer for one link
	body := bytes.Repeat([]byte("x"), 1<<20)
	for range total {
		must(js.Publish(ctx, "q", body))(t)
	}
	s.SetDelay(200 * time.Millisecond)
	check(t, sub.SetWindow(ctx, 4096))
	var delivered int
	eventually(t, "the first pull is served", func() bool {
		delivered = consumerOf(t, js, "chanmq_queue_q", "chanmq_queue_q").NumAckPending
		return delivered > 0
	})
	if delivered > total/4 {
		t.Fatalf("%d MiB were sent at once", delivered)
	}
	s.SetDelay(0)
	for i, m := range receive(t, sub, total) {
		equal(t, "the sequence", m.Token.Seq, uint64(i+1))
	}
}

func TestExpiredPullsAreRenewed(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	nc, js := plain(t, s.DirectURL())
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "Q", Subjects: []string{"q"}}))(t)
	must(js.CreateConsumer(ctx, "Q", jetstream.ConsumerConfig{Durable: "q", MaxRequestExpires: 50 * time.Millisecond, AckWait: 7 * time.Second}))(t)
	pulls := must(nc.SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.Q.q"))(t)
	check(t, nc.Flush())
	conn, _ := dial(t, s.URL())
	sub := subscribe(t, conn, queue)
	equal(t, "the lease", sub.Lease(), 7*time.Second)
	check(t, sub.SetWindow(ctx, 8))
	for range 10 {
		equal(t, "a pull", string(must(pulls.NextMsg(patience))(t).Data), `{"batch":8,"max_bytes":2097152,"expires":50000000}`)
	}
	fill(t, js, "q", 0, 1)
	receive(t, sub, 1)
}

func TestDeletedQueueIsDeclaredAgain(t *testing.T) {
	const name = "chanmq_queue_q"
	for _, what := range []string{"consumer", "stream"} {
		for _, busy := range []bool{false, true} {
			t.Run(fmt.Sprint(what, " busy=", busy), func(t *testing.T) {
				s := chanmqtest.JetStream(t)
				// No expiry comes to the rescue, except for a stream that may be gone
				// before it has told the open pull.
				settings := "?heartbeat=1h"
				if what == "stream" && !busy {
					settings = ""
				}
				ctx, conn := limited(t), open(t, s.URL()+settings)
				events := conn.Events(ctx)
				_, js := plain(t, s.DirectURL())
				in, out := recv(t, conn, bind.Queue[int]("q"), bind.WithMaxInFlight(1)), send(t, conn, bind.Queue[int]("q"))
				other := recv(t, conn, bind.Queue[int]("other"))
				release := func() {}
				if busy { // then no pull is open to be told of the deletion
					check(t, out.Publish(ctx, 0))
					release = next(t, in.C).Ack
					check(t, must(js.Stream(ctx, name))(t).DeleteMsg(ctx, 1))
				} else {
					awaitPull(t, js, name)
				}
				if what == "stream" {
					check(t, js.DeleteStream(ctx, name))
				} else {
					check(t, js.DeleteConsumer(ctx, name, name))
				}
				release()
				equal(t, "the interrupted binding", awaitEvent(t, events, chanmq.EventInterrupted, "").Name, "q")
				check(t, out.Publish(ctx, 1))
				expect(t, in, 1)
				fill(t, js, "other", 2, 3)
				expect(t, other, 2)
			})
		}
	}
}

func TestUnansweredPullsAreNoticed(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	nc, js := plain(t, s.DirectURL())
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "Q", Subjects: []string{"q"}}))(t)
	must(js.CreateConsumer(ctx, "Q", jetstream.ConsumerConfig{Durable: "q", MaxRequestExpires: 50 * time.Millisecond}))(t)
	conn, _ := dial(t, s.URL()+"?timeout=2s")
	sub := subscribe(t, conn, queue)

	// A subscriber keeps the server from saying that nobody took the pull.
	pulls := must(nc.SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.Q.q"))(t)
	check(t, js.DeleteConsumer(ctx, "Q", "q"))
	check(t, sub.SetWindow(ctx, 1))
	_, err := sub.Receive(ctx, make([]adapters.Message, 1))
	if err == nil || adapters.Permanent(err) || !strings.Contains(err.Error(), "ignores requests") {
		t.Fatalf("got %v", err)
	}
	if first, second := must(pulls.NextMsg(patience))(t), must(pulls.NextMsg(patience))(t); first.Reply == second.Reply {
		t.Fatal("the second try used the inbox of the first, whose pull might still be served")
	}
}

func TestSenderDeclaresADeletedStream(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL()+"?timeout=1s")
	nc, js := plain(t, s.DirectURL())
	out := send(t, conn, bind.Queue[int]("q"))
	for _, overheard := range []bool{false, true} {
		if overheard { // a subscriber keeps the server from saying that nobody listens
			must(nc.SubscribeSync("q"))(t)
		}
		check(t, js.DeleteStream(ctx, "chanmq_queue_q"))
		check(t, out.Publish(ctx, 1))
		equal(t, "the number stored", streamOf(t, js, "chanmq_queue_q").State.Msgs, 1)
	}
}

func TestSubscriberOutlastsAFrozenLink(t *testing.T) {
	s := chanmqtest.JetStream(t)
	_, js := plain(t, s.DirectURL())
	in := recv(t, open(t, s.URL()+"?subscriber_expiry=2s"), bind.Topic[int]("t"))
	fill(t, js, "t", 0, 2)
	expect(t, in, 0, 1)
	awaitPull(t, js, "chanmq_topic_t") // which is what keeps the consumer
	s.Freeze()
	time.Sleep(5 * time.Second) // the outage under test, longer than the expiry
	s.Thaw()
	fill(t, js, "t", 2, 4)
	expect(t, in, 2, 3)
}

func TestSubscriberResumesAfterItsConsumerExpires(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL()+"?subscriber_expiry=1s&heartbeat=500ms")
	events := conn.Events(ctx)
	_, js := plain(t, s.DirectURL())
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "T", Subjects: []string{"t"}}))(t)
	fill(t, js, "t", -5, 0)
	in := recv(t, conn, bind.Topic[int]("t"))
	fill(t, js, "t", 0, 2)
	expect(t, in, 0, 1)
	stream := must(js.Stream(ctx, "T"))(t)
	eventually(t, "the acks arrive", func() bool {
		pending := 0
		for o := range stream.ListConsumers(ctx).Info() {
			pending += o.NumAckPending
		}
		return pending == 0
	})
	s.Freeze()
	eventually(t, "the consumer expires", func() bool { return streamOf(t, js, "T").State.Consumers == 0 })
	fill(t, js, "t", 2, 4)
	s.Thaw()
	fill(t, js, "t", 4, 5)
	expect(t, in, 2, 3, 4)
	awaitEvent(t, events, chanmq.EventWarning, "made again")
}

func TestSubscriberKeepsItsPlaceThroughARestart(t *testing.T) {
	s := chanmqtest.JetStream(t)
	in := recv(t, open(t, s.URL()), bind.Topic[int]("t"))
	s.Freeze()
	s.Restart()
	_, js := plain(t, s.DirectURL())
	fill(t, js, "t", 0, 3)
	s.Cut()
	s.Thaw()
	expect(t, in, 0, 1, 2)
}
