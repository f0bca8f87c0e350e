package nsqmq

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
	"github.com/chanmq/chanmq/internal/record"
)

func copyWith(body string, r record.Record) adapters.Message {
	return adapters.Message{Body: []byte(body), Header: r.Header(nil)}
}

func TestOversizedMessagesAreRefusedAlone(t *testing.T) {
	s := dial(t, startNSQD(t).config())
	largest := strings.Repeat("x", 1<<20)
	batch := slices.Repeat([]adapters.Message{saying(largest)}, 6) // over the largest MPUB
	batch = append(batch, saying(largest+"x"), adapters.Message{ID: "1", Body: []byte(largest)},
		adapters.Message{Header: map[string]string{"k": largest[:envelope.MaxLine]}}, saying(""))
	check(t, s.sender(jobs).try(batch...))

	r := s.receiver(jobs, 10)
	for i, m := range batch {
		if i >= 6 && i < 9 {
			wantError(t, m.Err, adapters.ErrTooLarge, "the limit is")
			continue
		}
		check(t, m.Err)
		r.expect(string(m.Body))
	}
}

func TestLowerLimitsAreLearned(t *testing.T) {
	d := startNSQD(t, func(o *nsqd.Options) {
		o.MaxMsgSize, o.MaxBodySize, o.MaxReqTimeout = 400, 1000, 100*time.Millisecond
		o.MaxRdyCount, o.MaxMsgTimeout = 7, time.Minute
	})
	s := dial(t, d.config())
	if traits, _ := s.connector.Check(jobs); traits.MaxWindow != 7 || traits.MaxHold != time.Minute {
		t.Errorf("traits are %+v", traits)
	}

	large := []adapters.Message{saying(strings.Repeat("x", 401))}
	wantError(t, s.sender(jobs).try(large...), adapters.ErrTooLarge, "401 > 400")
	check(t, s.sender(jobs).try(large...))
	wantError(t, large[0].Err, adapters.ErrTooLarge, "the limit is 400")

	many := slices.Repeat([]adapters.Message{saying(strings.Repeat("x", 400))}, 3)
	wantError(t, s.sender(jobs).try(many...), adapters.ErrTooLarge, "> 1000")
	s.sender(jobs).send(many...)

	late := adapters.Message{Body: []byte("late"), Delay: time.Hour}
	if err := s.sender(jobs).try(late); err == nil || adapters.Permanent(err) {
		t.Fatalf("got %v, want an error that has the message sent again", err)
	}
	s.sender(jobs).send(late)
	r := s.receiver(jobs, 2500)
	r.take(3)
	r.expect("late")
}

// nsqd resets the link while we are still writing, and its reason must get through.
func TestRefusalOfALargeWriteIsRead(t *testing.T) {
	d := startNSQD(t, func(o *nsqd.Options) { o.MaxMsgSize = 400 })
	batch := slices.Repeat([]adapters.Message{{Body: make([]byte, 1<<20)}}, 12)
	for _, addr := range []string{d.Addr(), d.proxy(t).Addr()} {
		wantError(t, dial(t, Config{NSQDs: []string{addr}}).sender(jobs).try(batch...), adapters.ErrTooLarge, "> 400")
	}
}

func TestRetriesReachOnlyTheirOwnChannel(t *testing.T) {
	config := startNSQD(t).config()
	config.Channel = "worker"
	s := dial(t, config)
	topic := adapters.Address{Kind: adapters.Topic, Name: jobs.Name}
	queue, audit, other := s.receiver(jobs, 9), s.receiver(grouped(topic, "audit"), 9), s.receiver(grouped(topic, "other"), 9)

	s.sender(jobs).send(copyWith("for the queue", record.Record{Attempt: 2}))
	s.sender(grouped(topic, "audit")).send(copyWith("for audit", record.Record{Attempt: 2}))
	if m := queue.expect("for the queue"); m.Name != jobs.Name {
		t.Errorf("the copy is named %q", m.Name)
	}
	audit.expect("for audit")
	s.sender(jobs).send(saying("for all"))
	for _, r := range []receiver{queue, audit, other} {
		r.expect("for all")
		r.expectNone(50 * time.Millisecond)
	}
}

func TestBacklogSurvivesATail(t *testing.T) {
	d := startNSQD(t)
	s := dial(t, d.config())
	out := s.sender(jobs)
	out.send(saying("first"))
	tail := s.receiver(watched(adapters.Address{Kind: adapters.Topic, Name: jobs.Name}), 0)
	out.send(saying("second"))
	for string(tail.take(1)[0].Body) != "second" {
		continue
	}
	check(t, tail.close())
	r := s.receiver(jobs, 2)
	r.expect("first")
	r.expect("second")
}

func TestDelayRunsBeforeAnyReceiver(t *testing.T) {
	d := startNSQD(t)
	dial(t, d.config()).sender(jobs).send(adapters.Message{Body: []byte("x"), Delay: 10 * time.Millisecond})
	eventually(t, "the message is due", func() bool { return d.channel(jobs.Name, "chanmq").Depth == 1 })
}

func TestPublishEndsWithItsContext(t *testing.T) {
	proxy := startNSQD(t).proxy(t)
	out := dial(t, Config{NSQDs: []string{proxy.Addr()}, Heartbeat: time.Minute}).sender(jobs)
	proxy.Freeze()
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	batch := slices.Repeat([]adapters.Message{{Body: make([]byte, 1<<20)}}, 32)
	wantError(t, out.Publish(ctx, batch)(limited(t)), context.DeadlineExceeded, proxy.Addr())
}
