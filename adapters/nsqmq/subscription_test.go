package nsqmq

import (
	"context"
	"io"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/adapters"
)

// With nsqd's flush timer this far off, only the adapter can get a message out
// of nsqd's buffer before the next heartbeat does.
func TestDeliveriesNeverWaitInTheOutputBuffer(t *testing.T) {
	config := startNSQD(t).config()
	config.OutputBufferTimeout, config.Heartbeat = 30*time.Second, time.Minute
	s := dial(t, config)
	for _, a := range []adapters.Address{jobs, watched(news)} {
		out, r := s.sender(a), s.receiver(a, 0)
		if isStored(a) {
			check(t, r.SetWindow(r.ctx, 2500))
		}
		var held []adapters.Message
		for round, burst := range slices.Repeat([]int{1, 1, 2, 3, 7, 1, 300, 1, 1, 30}, 6) {
			start := time.Now()
			out.send(slices.Repeat([]adapters.Message{saying("x")}, burst)...)
			held = append(held, r.take(burst)...)
			if took := time.Since(start); took > 10*time.Second {
				t.Fatalf("%s: burst %d took %v", a, round, took)
			}
			if isStored(a) && round >= 30 { // until then, it holds them all
				r.settle(adapters.Ack, held...)
				held = nil
			}
		}
	}
}

func TestOutputBufferCanMatchASmallerLimit(t *testing.T) {
	d := startNSQD(t, func(o *nsqd.Options) { o.MaxOutputBufferSize = 16 << 10 })
	_, err := dial(t, d.config()).Subscribe(limited(t), jobs)
	wantError(t, err, adapters.ErrInvalidConfig, "output buffer size")
	b, err := adapters.Parse("nsq://" + d.Addr() + "?output_buffer_size=16384")
	check(t, err)
	exercise(t, d, b)
}

func TestBacklogArrivesInOrder(t *testing.T) {
	d := startNSQD(t)
	d.put(t, jobs.Name, "", 9000)
	r := dial(t, d.config()).receiver(jobs, 2500)
	ids := map[string]bool{}
	for i := 0; i < 9000; i += 500 {
		batch := r.take(500)
		for j, m := range batch {
			if string(m.Body) != strconv.Itoa(i+j) || m.Deliveries != 1 || ids[m.ID] {
				t.Fatalf("message %d is %+v", i+j, m)
			}
			ids[m.ID] = true
		}
		r.settle(adapters.Ack, batch...)
	}
	check(t, r.close())
	if c := d.channel(jobs.Name, "chanmq"); c.Depth != 0 || c.InFlightCount != 0 {
		t.Errorf("after Close, %d are waiting and %d in flight", c.Depth, c.InFlightCount)
	}
}

func TestCloseHandsBackAtOnce(t *testing.T) {
	d := startNSQD(t)
	d.put(t, jobs.Name, "", 1000)
	config := d.config()
	config.MsgTimeout = 10 * time.Minute
	s := dial(t, config)

	r := s.receiver(jobs, 100)
	held := r.take(100)
	r.expectNone(50 * time.Millisecond)
	check(t, r.Stop(r.ctx))
	if _, err := r.Receive(r.ctx, make([]adapters.Message, 1)); err != io.EOF { //nolint:errorlint // it must not be wrapped
		t.Fatalf("Receive after Stop: %v", err)
	}
	r.settle(adapters.Ack, held[:10]...)
	eventually(t, "the rest have left the topic", func() bool { return d.channel(jobs.Name, "chanmq").Depth == 900 })
	check(t, r.close())

	last := s.receiver(jobs, 1000).take(990)[989]
	if last.ID != held[99].ID || last.Deliveries != 2 {
		t.Errorf("%+v came back as %+v", held[99], last)
	}
}

func TestLeases(t *testing.T) {
	t.Parallel()
	d := startNSQD(t)
	config := d.config()
	config.MsgTimeout = shortLease
	s := dial(t, config)
	r := s.receiver(jobs, 2)
	s.sender(jobs).send(saying("kept"), saying("neglected"))
	held := r.take(2)

	other := s.receiver(jobs, 2)
	eventually(t, "a lease runs out", func() bool {
		r.settle(adapters.Extend, held[0])
		return d.channel(jobs.Name, "chanmq").TimeoutCount > 0
	})
	again := other.expect("neglected")
	for _, op := range []adapters.Op{adapters.Extend, adapters.Ack} {
		r.settle(op, held[1]) // stale
	}
	r.settle(adapters.Ack, held[0])
	check(t, r.close())
	if c := d.channel(jobs.Name, "chanmq"); c.InFlightCount != 1 || c.TimeoutCount != 1 || again.Deliveries != 2 {
		t.Errorf("%d in flight, %d timed out, delivery %d", c.InFlightCount, c.TimeoutCount, again.Deliveries)
	}
}

func TestUnreadBacklogIsBoundedAndKept(t *testing.T) {
	t.Parallel()
	d := startNSQD(t)
	config := d.config()
	config.Heartbeat, config.MsgTimeout = shortHeartbeat, shortLease
	s := dial(t, config)
	const total = 100
	d.put(t, jobs.Name, strings.Repeat("x", 1<<20-2), total)
	r := s.receiver(jobs, 2500)

	// Outlast both the lease and nsqd's wait for a heartbeat's answer.
	ctx, cancel := context.WithTimeout(r.ctx, config.silence())
	defer cancel()
	wantError(t, s.Watch(ctx), context.DeadlineExceeded, "")
	if c := d.channel(jobs.Name, "chanmq"); c.InFlightCount > total/2 || c.TimeoutCount > 0 {
		t.Errorf("%d messages of 1 MiB are in flight, and %d timed out", c.InFlightCount, c.TimeoutCount)
	}
	for range total {
		r.settle(adapters.Ack, r.take(1)...)
	}
}

func TestOverfullLinkIsLeftUnreadAndAlive(t *testing.T) {
	t.Parallel()
	const large, small = stopBytes >> 20, 100
	d := startNSQD(t)
	d.put(t, jobs.Name, strings.Repeat("x", 1<<20-2), large)
	d.put(t, jobs.Name, "small", small)
	config := d.config()
	config.Heartbeat, config.MsgTimeout = shortHeartbeat, patience // nothing renews what is unread
	r := dial(t, config).receiver(jobs, 0)

	// Credit that the subscription does not know of, so it cannot take it back.
	sub, _ := r.Subscription.(*subscription)
	sub.mu.Lock()
	f := sub.feeds[slices.IndexFunc(sub.feeds, isMain)]
	sub.mu.Unlock()
	f.write(appendReady(nil, large+small))
	eventually(t, "nsqd has sent them all", func() bool { return d.channel(jobs.Name, "chanmq").InFlightCount == large+small })

	r.expectNone(config.silence()) // longer than nsqd waits for a heartbeat's answer
	sub.mu.Lock()
	read := sub.queue.len()
	sub.mu.Unlock()
	if read != large {
		t.Errorf("%d messages were read, want %d", read, large)
	}
	check(t, r.SetWindow(r.ctx, large+small))
	if last := r.take(large + small)[large+small-1]; string(last.Body) != "small99" || last.Deliveries != 1 {
		t.Errorf("the last message is %.20q, delivery %d", last.Body, last.Deliveries)
	}
}

func TestOverflowIsCounted(t *testing.T) {
	d := startNSQD(t)
	config := d.config()
	config.MaxPending = 10_000
	s := dial(t, config)
	r := s.receiver(watched(news), 0)
	d.put(t, news.Name, "", 5000)

	sub, _ := r.Subscription.(*subscription)
	kept := 0
	eventually(t, "each message is kept or reported", func() bool {
		sub.mu.Lock()
		kept = sub.queue.len()
		sub.mu.Unlock()
		return kept+s.dropped() == 5000
	})
	if last := r.take(kept)[kept-1]; kept > 200 || string(last.Body) != strconv.Itoa(kept-1) {
		t.Errorf("kept %d messages, ending with %s", kept, last.Body)
	}
	check(t, r.close())
	eventually(t, "the channel goes", func() bool { return slices.Equal(d.objects(), []string{"news"}) })
}

func TestSilenceIsNoticed(t *testing.T) {
	proxy := startNSQD(t).proxy(t)
	s := dial(t, Config{NSQDs: []string{proxy.Addr()}, Heartbeat: time.Second})
	out, r := s.sender(jobs), s.receiver(jobs, 1)
	check(t, s.Ping(r.ctx))
	proxy.Freeze()
	_, err := r.Receive(r.ctx, make([]adapters.Message, 1))
	for _, err := range []error{err, s.Watch(r.ctx), out.try(saying("x")), s.Ping(r.ctx)} {
		wantError(t, err, os.ErrDeadlineExceeded, "silent for 2.5s")
	}
}

func TestDeletedChannelEndsTheSubscription(t *testing.T) {
	d := startNSQD(t)
	s := dial(t, d.config())
	r := s.receiver(jobs, 1)
	check(t, d.Server().DeleteExistingTopic(jobs.Name))
	if _, err := r.Receive(r.ctx, make([]adapters.Message, 1)); r.ctx.Err() != nil || err == nil || adapters.Permanent(err) {
		t.Fatalf("got %v, want an error that has the subscription made again", err)
	}
	_ = r.close()
	r = s.receiver(jobs, 1)
	s.sender(jobs).send(saying("again"))
	r.expect("again")
}

func TestIdleSubscriptionLetsGo(t *testing.T) {
	d := startNSQD(t)
	r := dial(t, d.config()).receiver(jobs, 2500)
	d.put(t, jobs.Name, "", 2500)
	r.settle(adapters.Ack, r.take(2500)...)
	sub, _ := r.Subscription.(*subscription)
	eventually(t, "it has no timer and no buffers", func() bool {
		sub.mu.Lock()
		defer sub.mu.Unlock()
		return sub.alarm.IsZero() && reflect.ValueOf(sub.held).IsZero() && sub.queue.items.All() == nil &&
			!slices.ContainsFunc(sub.feeds, func(f *feed) bool { return f.out != nil || f.ready != 1 })
	})
}
