package natsmq_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

func TestManyReceiversDoNotOverflowTheLink(t *testing.T) {
	const receivers, size = 100, 1_000_000 // more than the server would buffer for one link
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL()+"?heartbeat=1h&ack_wait=1h")
	_, js := plain(t, s.DirectURL())
	var in []*bind.Receiver[[]byte]
	for range receivers {
		in = append(in, recv(t, conn, bind.Topic[[]byte]("t")))
	}
	stream := must(js.Stream(ctx, "chanmq_topic_t"))(t)
	count := func() (pulls, delivered int) {
		for o := range stream.ListConsumers(ctx).Info() {
			pulls, delivered = pulls+min(o.NumWaiting, 1), delivered+o.NumAckPending
		}
		return pulls, delivered
	}
	eventually(t, "every receiver pulls", func() bool { pulls, _ := count(); return pulls == receivers })

	s.Freeze()
	must(js.Publish(ctx, "t", bytes.Repeat([]byte("x"), size)))(t)
	eventually(t, "every pull is answered", func() bool { pulls, _ := count(); return pulls == 0 })
	if _, delivered := count(); delivered > 40 {
		t.Errorf("%d MB were sent at once", delivered)
	}
	s.Thaw()
	for i, r := range in {
		if i%5 == 0 { // a turn must not stay with a receiver that has gone
			check(t, r.Close())
			continue
		}
		m := next(t, r.C)
		m.Ack()
		equal(t, "the size", len(m.Value), size)
		equal(t, "the attempt", m.Attempt, 1)
	}
	equal(t, "the disconnects", conn.Stats().Disconnects, 0)
}

func TestStopAmidABacklogKeepsTheOrder(t *testing.T) {
	const window, total = 1000, 1001 // the server is sure to tell of a backlog only if some was never delivered
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	_, js := plain(t, s.DirectURL())
	conn, _ := dial(t, s.URL()+"?ack_wait=1h&timeout=1m")
	last := subscribe(t, conn, queue)
	fill(t, js, "q", 0, total)
	for range 5 {
		sub := must(conn.Subscribe(ctx, queue))(t)
		check(t, sub.SetWindow(ctx, window))
		held := receive(t, sub, 1)
		check(t, sub.Stop(ctx))
		for buf := make([]adapters.Message, window); ; clear(buf) {
			n, err := sub.Receive(ctx, buf)
			if err != nil {
				break
			}
			held = append(held, buf[:n]...)
		}
		check(t, sub.Settle(ctx, outcomes(adapters.Release, held)))
		check(t, sub.Close(ctx))
	}
	check(t, last.SetWindow(ctx, total))
	for i, m := range receive(t, last, total) {
		equal(t, "the next message", string(m.Body), fmt.Sprint(i))
	}
}

// A consumer that replays at the original pace stands in for a busy one: it
// answers requests while its next message waits.
func stopSlowConsumer(t *testing.T, pause time.Duration) adapters.Subscription {
	t.Helper()
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	_, js := plain(t, s.DirectURL())
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "Q", Subjects: []string{"q"}}))(t)
	for stalled := true; stalled; {
		check(t, stream.Purge(ctx))
		start := time.Now()
		fill(t, js, "q", 0, 1)
		time.Sleep(pause) // the pause under test
		fill(t, js, "q", 1, 3)
		stalled = time.Since(start) > pause+time.Second
	}
	must(js.CreateConsumer(ctx, "Q", jetstream.ConsumerConfig{Durable: "q", AckWait: time.Hour, ReplayPolicy: jetstream.ReplayOriginalPolicy}))(t)
	conn, _ := dial(t, s.URL()+"?timeout=1m")

	sub := subscribe(t, conn, queue)
	check(t, sub.SetWindow(ctx, 2))
	receive(t, sub, 1)
	check(t, sub.Stop(ctx))
	return sub
}

func TestStopWaitsForASlowConsumer(t *testing.T) {
	sub := stopSlowConsumer(t, 300*time.Millisecond)
	equal(t, "the message that was on its way", string(receive(t, sub, 1)[0].Body), "1")
}

// Close has nine seconds, however long the time-out, and its acks come after Stop.
func TestStopGivesUpOnASlowConsumerInTimeForClose(t *testing.T) {
	sub := stopSlowConsumer(t, 9*time.Second)
	_, err := sub.Receive(limited(t), make([]adapters.Message, 1))
	refused(t, err, io.EOF)
}

func TestRetryKeepsItsDelayOnAConsumerWithBackOff(t *testing.T) {
	const delay = 4 * time.Second
	for name, backOff := range map[string][]time.Duration{
		"falling": {time.Hour, 3 * time.Second},
		"rising":  {3 * time.Second, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			s := chanmqtest.JetStream(t)
			ctx := limited(t)
			_, js := plain(t, s.DirectURL())
			must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "Q", Subjects: []string{"q"}}))(t)
			must(js.CreateConsumer(ctx, "Q", jetstream.ConsumerConfig{Durable: "q", BackOff: backOff, MaxDeliver: 100}))(t)
			fill(t, js, "q", 0, 1)
			in := recv(t, open(t, s.URL()), bind.Queue[int]("q"), bind.WithRetry(bind.Delays(0, delay)))
			next(t, in.C).Retry(nil)
			second := next(t, in.C)
			start := time.Now()
			second.Retry(nil)
			expect(t, in, 0)
			if took := time.Since(start); took < delay {
				t.Fatalf("a retry of %v came after %v", delay, took)
			}
		})
	}
}
