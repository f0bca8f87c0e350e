package nsqmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/faultproxy"
	"github.com/chanmq/chanmq/internal/servers"
)

const (
	// patience is how long a test waits for what must happen.
	patience = 60 * time.Second

	// These are for a test that waits one out. Any shorter, and a pause of the
	// whole process for a few seconds would cost it a link or a lease that it needs.
	shortHeartbeat = 5 * time.Second
	shortLease     = 7 * time.Second
)

var (
	jobs   = adapters.Address{Kind: adapters.Queue, Name: "jobs"}
	quotes = adapters.Address{Kind: adapters.Service, Name: "quotes"}
	news   = adapters.Address{Kind: adapters.Topic, Name: "news"}
)

func grouped(a adapters.Address, group string) adapters.Address {
	a.Group = group
	return a
}

func watched(a adapters.Address) adapters.Address {
	a.Subscriber = strings.Repeat("s", 24)
	return a
}

func inbox(n int) adapters.Address {
	return adapters.Address{Kind: adapters.Inbox, Name: fmt.Sprintf("%024d", n)}
}

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// A daemon is an nsqd that a test can look into.
type daemon struct{ *servers.NSQD }

func startNSQD(t *testing.T, adjust ...func(*nsqd.Options)) daemon {
	t.Helper()
	d, err := servers.StartNSQD(adjust...)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return daemon{d}
}

func (d daemon) config() Config { return Config{NSQDs: []string{d.Addr()}} }

func (d daemon) proxy(t *testing.T) *faultproxy.Proxy {
	t.Helper()
	p, err := faultproxy.New(d.Addr())
	check(t, err)
	t.Cleanup(p.Close)
	return p
}

// objects lists each topic, and each channel as topic/channel.
func (d daemon) objects() []string {
	var names []string
	for _, topic := range d.Server().GetStats("", "", false).Topics {
		names = append(names, topic.TopicName)
		for _, channel := range topic.Channels {
			names = append(names, topic.TopicName+"/"+channel.ChannelName)
		}
	}
	return names
}

func (d daemon) channel(topic, name string) nsqd.ChannelStats {
	for _, t := range d.Server().GetStats(topic, name, true).Topics {
		for _, channel := range t.Channels {
			return channel
		}
	}
	return nsqd.ChannelStats{}
}

// put stores n numbered messages without going through the adapter.
func (d daemon) put(t *testing.T, topicName, prefix string, n int) {
	t.Helper()
	topic := d.Server().GetTopic(topicName)
	for i := range n {
		check(t, topic.PutMessage(nsqd.NewMessage(topic.GenerateID(), []byte(prefix+strconv.Itoa(i)))))
	}
}

// A session is a dialled adapter. All that it opens is closed with the test.
type session struct {
	adapters.Conn
	t         *testing.T
	connector adapters.Connector

	mu      sync.Mutex
	notices []adapters.Notice
}

func tryDial(t *testing.T, b adapters.Broker) (*session, error) {
	t.Helper()
	connector, err := b.Connector()
	check(t, err)
	s := &session{t: t, connector: connector}
	s.Conn, err = connector.Dial(limited(t), func(n adapters.Notice) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notices = append(s.notices, n)
	})
	if err == nil {
		t.Cleanup(func() { check(t, s.Close(context.Background())) })
	}
	return s, err
}

func dial(t *testing.T, b adapters.Broker) *session {
	t.Helper()
	s, err := tryDial(t, b)
	check(t, err)
	return s
}

func (s *session) warned(words string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.notices, func(n adapters.Notice) bool {
		return n.Kind == adapters.Warning && strings.Contains(n.Err.Error(), words)
	})
}

func (s *session) dropped() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.notices {
		count += n.Count
	}
	return count
}

// closer returns a function that closes c once, at the latest with the test.
func closer(t *testing.T, c interface{ Close(context.Context) error }) func() error {
	ctx := limited(t)
	once := sync.OnceValue(func() error { return c.Close(ctx) })
	t.Cleanup(func() { _ = once() })
	return once
}

type sender struct {
	adapters.Publisher
	t     *testing.T
	close func() error
}

func (s *session) sender(a adapters.Address) sender {
	s.t.Helper()
	p, err := s.Publisher(limited(s.t), a)
	check(s.t, err)
	return sender{p, s.t, closer(s.t, p)}
}

func (s sender) try(batch ...adapters.Message) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return s.Publish(ctx, batch)(ctx)
}

func (s sender) send(batch ...adapters.Message) {
	s.t.Helper()
	check(s.t, s.try(batch...))
	for _, m := range batch {
		check(s.t, m.Err)
	}
}

func saying(body string) adapters.Message { return adapters.Message{Body: []byte(body)} }

type receiver struct {
	adapters.Subscription
	t     *testing.T
	ctx   context.Context
	close func() error
}

func (s *session) receiver(a adapters.Address, window int) receiver {
	s.t.Helper()
	ctx := limited(s.t)
	sub, err := s.Subscribe(ctx, a)
	check(s.t, err)
	if window > 0 {
		check(s.t, sub.SetWindow(ctx, window))
	}
	return receiver{sub, s.t, ctx, closer(s.t, sub)}
}

func (r receiver) take(n int) []adapters.Message {
	r.t.Helper()
	buf := make([]adapters.Message, n)
	for got := 0; got < n; {
		more, err := r.Receive(r.ctx, buf[got:])
		if err != nil {
			r.t.Fatalf("after %d of %d messages: %v", got, n, err)
		}
		got += more
	}
	return buf
}

func (r receiver) expect(body string) adapters.Message {
	r.t.Helper()
	m := r.take(1)[0]
	if string(m.Body) != body {
		r.t.Fatalf("received %.40q, want %.40q", m.Body, body)
	}
	return m
}

// expectNone fails if a message comes within d.
func (r receiver) expectNone(d time.Duration) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, d)
	defer cancel()
	var buf [1]adapters.Message
	if n, err := r.Receive(ctx, buf[:]); n > 0 || ctx.Err() == nil {
		r.t.Fatalf("received %.40q, %v; want nothing", buf[0].Body, err)
	}
}

func (r receiver) settle(op adapters.Op, messages ...adapters.Message) {
	r.t.Helper()
	outcomes := make([]adapters.Outcome, len(messages))
	for i, m := range messages {
		outcomes[i] = adapters.Outcome{Token: m.Token, Op: op}
	}
	check(r.t, r.Settle(r.ctx, outcomes))
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v; want %q, mentioning %q", err, kind, words)
	}
}
