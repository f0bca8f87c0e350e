package natsmq_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/natsmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

func TestOverlappingTopicsInAnyOrder(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	_, js := plain(t, s.DirectURL())
	for i, order := range []string{"* eu us >", "eu us * >", "> eu * us", "eu > us *", "us * eu"} {
		family := fmt.Sprint("prices", i)
		var out *bind.Sender[string]
		in := map[string]*bind.Receiver[string]{}
		for last := range strings.FieldsSeq(order) {
			if topic := bind.Topic[string](family + "." + last); last == "*" {
				out = send(t, conn, topic)
			} else {
				in[last] = recv(t, conn, topic)
			}
		}
		for _, region := range []string{"asia", "eu", "us"} {
			check(t, out.Publish(ctx, region, bind.WithName(family+"."+region)))
		}
		expect(t, in["eu"], "eu")
		expect(t, in["us"], "us")
		widest := family + ".*"
		if all := in[">"]; all != nil {
			expect(t, all, "asia", "eu", "us")
			widest = family + ".>"
		}
		equal(t, "the subjects", fmt.Sprint(streamOf(t, js, "chanmq_topic_"+family).Config.Subjects), "["+widest+"]")
		eventually(t, "the stream keeps nothing that nobody needs", func() bool {
			return streamOf(t, js, "chanmq_topic_"+family).State.Msgs == 0
		})
	}
}

func TestClientsWidenAStreamAtOnce(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	var (
		wg   sync.WaitGroup
		want []string
	)
	start, errs := make(chan struct{}), make([]error, 12)
	for i := range errs {
		conn, name := open(t, s.URL()), fmt.Sprintf("t.%02d", i)
		want = append(want, name)
		wg.Go(func() {
			<-start
			_, errs[i] = bind.Send(ctx, conn, bind.Topic[int](name))
		})
	}
	close(start)
	wg.Wait()
	check(t, errors.Join(errs...))
	_, js := plain(t, s.DirectURL())
	got := streamOf(t, js, "chanmq_topic_t").Config.Subjects
	equal(t, "the subjects", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(want))
}

func TestTopicsThatJetStreamCannotHold(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	_, js := plain(t, s.DirectURL())
	try := func(name string) error {
		_, err := bind.Recv(ctx, conn, bind.Topic[int](name))
		return err
	}
	refused(t, try("*.eu"), chanmq.ErrInvalidName, "begins with a wildcard")

	check(t, try("p.*.bid"))
	refused(t, try("p.eu.*"), chanmq.ErrRefused, `"p.*.bid"`, `"p.>"`)
	check(t, try("p.>"))
	check(t, try("p.eu.*"))

	send(t, conn, bind.Queue[int]("jobs.urgent"))
	refused(t, try("jobs.*"), chanmq.ErrRefused, "work queue")

	for _, name := range []string{"A", "B"} {
		must(js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{"split." + name}}))(t)
	}
	refused(t, try("split.*"), chanmq.ErrRefused, `"A" "B"`)
	out := send(t, conn, bind.Topic[int]("split.*"))
	check(t, out.Publish(ctx, 1, bind.WithName("split.B")))
	refused(t, out.Publish(ctx, 1, bind.WithName("split.C")), chanmq.ErrRefused, `no stream captures "split.C"`)
}

func TestTopicsInOneStreamKeepTheirIDsApart(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	nc, _ := plain(t, s.DirectURL())
	wire := must(nc.SubscribeSync("o.paid"))(t)
	check(t, nc.Flush())
	paid, shipped := send(t, conn, bind.Topic[int]("o.paid")), send(t, conn, bind.Topic[int]("o.shipped"))
	in := recv(t, conn, bind.Topic[int]("o.*"))
	for i, out := range []*bind.Sender[int]{paid, paid, shipped} {
		check(t, out.Publish(ctx, i, bind.WithID("42")))
	}
	for _, want := range []int{0, 2} {
		m := next(t, in.C)
		m.Ack()
		equal(t, "the value and ID", fmt.Sprint(m.Value, " ", m.ID), fmt.Sprint(want, " 42"))
	}
	equal(t, "the ID on the wire", must(wire.NextMsg(patience))(t).Header.Get("Nats-Msg-Id"), "42@o.paid")
}

func TestReplayReachesOneGroupOfAWildcardTopic(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	topic := bind.Topic[int]("p.*")
	failing := recv(t, conn, topic.Group("a"))
	others := []*bind.Receiver[int]{recv(t, conn, topic.Group("b")), recv(t, conn, bind.Topic[int]("p.eu").Group("a")), recv(t, conn, topic)}
	out := send(t, conn, bind.Topic[int]("p.eu"))
	check(t, out.Publish(ctx, 1))
	next(t, failing.C).Reject(errors.New("no"))
	eventually(t, "the failure is replayed", func() bool {
		for f, err := range bind.Failures(ctx, conn, topic.Group("a")) {
			check(t, errors.Join(err, f.Replay(ctx)))
			return true
		}
		return false
	})
	check(t, out.Publish(ctx, 2))
	expect(t, failing, 1, 2)
	for _, in := range others {
		expect(t, in, 1, 2)
	}
	_, js := plain(t, s.DirectURL())
	eventually(t, "every consumer has acked the copy", func() bool { return streamOf(t, js, "chanmq_topic_p").State.Msgs == 0 })
}

func TestSettingsOfNewStreams(t *testing.T) {
	s := startServer(t)
	_, js := plain(t, "nats://"+s.Addr())
	conn := must(tryOpen(t, natsmq.Config{Servers: []string{s.Addr()}, JetStream: true, Streams: natsmq.Streams{
		MaxMessages: 5, MaxBytes: 1 << 20, Memory: true,
		Configure: func(c *jetstream.StreamConfig) { c.Description, c.Subjects = "mine", []string{"all.>"} },
	}}))(t)
	recv(t, conn, bind.Queue[int]("q"))
	recv(t, conn, bind.Topic[int]("t").Group("g"))
	describe := func(stream, consumer string) string {
		c, o := streamOf(t, js, stream).Config, consumerOf(t, js, stream, consumer).Config
		return fmt.Sprint(c.Subjects, c.Retention, c.Discard, c.Storage, c.MaxMsgs, c.MaxBytes, " ", c.Description, " ",
			o.DeliverPolicy, o.AckWait, o.MaxAckPending, o.MaxDeliver, o.InactiveThreshold)
	}
	equal(t, "the queue", describe("chanmq_queue_q", "chanmq_queue_q"), "[q] WorkQueue DiscardNew Memory 5 1048576 mine all 20s -1 -1 0s")
	equal(t, "the topic", describe("chanmq_topic_t", "chanmq_group_g_t"), "[t] Interest DiscardNew Memory 5 1048576 mine new 20s -1 -1 0s")

	_, err := bind.Send(limited(t), open(t, "jetstream://"+s.Addr()+"?replicas=3"), bind.Queue[int]("r"))
	refused(t, err, chanmq.ErrRefused, "replicas")
}

func TestAccountLimitOnConsumers(t *testing.T) {
	s := startServer(t)
	check(t, s.Server().GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
		"": {MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxConsumers: 1, MaxAckPending: 50},
	}))
	conn := open(t, "jetstream://"+s.Addr())
	recv(t, conn, bind.Topic[int]("t"))
	_, err := bind.Recv(limited(t), conn, bind.Topic[int]("t"))
	refused(t, err, chanmq.ErrRefused, "maximum consumers")
}

func TestDomain(t *testing.T) {
	s := startServer(t, func(o *server.Options) { o.JetStreamDomain = "hub" })
	works(t, parse(t, "jetstream://"+s.Addr()+"?domain=hub"))
}

func TestFullStreamPushesBack(t *testing.T) {
	for _, limit := range []string{"max_messages=20", "max_bytes=2000"} {
		t.Run(limit, func(t *testing.T) {
			s := chanmqtest.JetStream(t)
			ctx, conn := limited(t), open(t, s.URL()+"?"+limit)
			events := conn.Events(ctx)
			out := send(t, conn, bind.Queue[int]("q"))
			const total = 200
			for n := range total {
				out.C <- n
			}
			awaitEvent(t, events, chanmq.EventBlocked, "full")
			in := recv(t, conn, bind.Queue[int]("q"))
			for n := range total {
				expect(t, in, n)
			}
			check(t, out.Flush(ctx))
		})
	}
}

func TestMessageThatNeverFits(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL()+"?max_bytes=2000")
	_, js := plain(t, s.DirectURL())
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "SMALL", Subjects: []string{"small"}, MaxMsgSize: 500}))(t)
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "ANY", Subjects: []string{"any"}}))(t)
	for _, name := range []string{"ours", "small"} {
		out := send(t, conn, bind.Queue[string](name))
		refused(t, out.Publish(ctx, strings.Repeat("x", 3000)), chanmq.ErrTooLarge)
		check(t, out.Publish(ctx, "fits"))
	}
	err := send(t, conn, bind.Queue[string]("any")).Publish(ctx, "", bind.WithHeader("K", strings.Repeat("x", 70_000)))
	refused(t, err, chanmq.ErrTooLarge)
}

func TestExistingStreamAndConsumers(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL()+"?max_messages=1&ack_wait=1m")
	events := conn.Events(ctx)
	_, js := plain(t, s.DirectURL())
	orders := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.*"}, MaxAge: time.Hour}))(t)
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.*"}, Retention: jetstream.WorkQueuePolicy}))(t)
	billing := must(orders.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: "billing", AckWait: 45 * time.Second, MaxDeliver: 5, MaxRequestBatch: 3, MaxRequestExpires: time.Second, MaxRequestMaxBytes: 400,
	}))(t)
	must(js.CreateConsumer(ctx, "JOBS", jetstream.ConsumerConfig{Durable: "any-name", FilterSubject: "jobs.a"}))(t)
	before := fmt.Sprint(orders.CachedInfo().Config, billing.CachedInfo().Config)

	out := send(t, conn, bind.Topic[int]("orders.new"))
	for n := range 50 {
		check(t, out.Publish(ctx, n))
	}
	in := recv(t, conn, bind.Topic[int]("orders.*").Group("billing"))
	awaitEvent(t, events, chanmq.EventWarning, "after 5 deliveries")
	for n := range 50 {
		expect(t, in, n)
	}
	check(t, in.Drain(ctx))
	equal(t, "the configurations", fmt.Sprint(streamOf(t, js, "ORDERS").Config, consumerOf(t, js, "ORDERS", "billing").Config), before)
	equal(t, "the ack floor", consumerOf(t, js, "ORDERS", "billing").AckFloor.Stream, 50)

	must(js.Publish(ctx, "jobs.a", []byte("1")))(t)
	expect(t, recv(t, conn, bind.Queue[int]("jobs.a")), 1)
	equal(t, "the number of consumers", streamOf(t, js, "JOBS").State.Consumers, 1)

	_, err := bind.Recv(ctx, conn, bind.Topic[int]("orders.new").Group("billing"))
	refused(t, err, chanmq.ErrRefused, `"billing"`, "outside")
	must(orders.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "all", AckPolicy: jetstream.AckAllPolicy}))(t)
	must(orders.CreatePushConsumer(ctx, jetstream.ConsumerConfig{Durable: "push", DeliverSubject: "pushed"}))(t)
	for _, name := range []string{"all", "push"} {
		_, err = bind.Recv(ctx, conn, bind.Topic[int]("orders.*").Group(name))
		refused(t, err, errors.ErrUnsupported, "explicit acks")
	}
}

func TestTopicsBoundAtOnceShareUpdates(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx, conn := limited(t), open(t, s.URL())
	nc, js := plain(t, s.DirectURL())
	updates := must(nc.SubscribeSync("$JS.EVENT.ADVISORY.STREAM.UPDATED.*"))(t)
	check(t, nc.Flush())
	s.SetDelay(5 * time.Millisecond)
	var wg sync.WaitGroup
	errs := make([]error, 100)
	for i := range errs {
		wg.Go(func() { _, errs[i] = bind.Send(ctx, conn, bind.Topic[int](fmt.Sprint("t.", i))) })
	}
	wg.Wait()
	check(t, errors.Join(errs...))
	equal(t, "the number of subjects", len(streamOf(t, js, "chanmq_topic_t").Config.Subjects), len(errs))
	if n, _, _ := updates.Pending(); n == 0 || n > len(errs)/4 {
		t.Fatalf("the stream was updated %d times", n)
	}
}
