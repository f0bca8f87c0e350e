package rabbitmq_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/internal/servers"
)

// patience bounds every wait. It is long because the machine may be busy.
const patience = time.Minute

func startNode(t *testing.T, adjust func(*servers.RabbitMQConfig)) *servers.RabbitMQ {
	t.Helper()
	node, err := servers.StartRabbitMQ(adjust)
	if errors.Is(err, servers.ErrNoRabbitMQ) {
		t.Skip(err)
	}
	check(t, err)
	t.Cleanup(func() {
		if log, err := os.ReadFile(filepath.Join(node.Dir(), "log")); err == nil && t.Failed() {
			t.Logf("the node's log ends:\n%s", log[max(0, len(log)-4000):])
		}
		check(t, node.Close())
	})
	return node
}

// A host is one test's own virtual host.
type host struct {
	*testing.T
	ctx   context.Context
	node  *servers.RabbitMQ
	vhost string
	cfg   rabbitmq.Config // for dial and open; a test may change it first
	plain *amqp.Connection
}

func newHost(t *testing.T, node *servers.RabbitMQ) *host {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	h := &host{T: t, ctx: ctx, node: node, vhost: "test-" + rand.Text()}
	check(t, node.AddVhost(h.vhost))
	t.Cleanup(func() { check(t, node.DeleteVhost(h.vhost)) })
	h.cfg.URL = h.url("guest:guest", node.Addr())
	return h
}

func (h *host) url(user, address string) string {
	return "amqp://" + user + "@" + address + "/" + h.vhost
}

// channel opens a channel of a plain client.
func (h *host) channel() *amqp.Channel {
	h.Helper()
	if h.plain == nil || h.plain.IsClosed() {
		plain := must(amqp.Dial(h.url("guest:guest", h.node.Addr())))(h)
		h.Cleanup(func() { _ = plain.Close() })
		h.plain = plain
	}
	return must(h.plain.Channel())(h)
}

func (h *host) declare(queue string, args amqp.Table) {
	h.Helper()
	must(h.channel().QueueDeclare(queue, true, false, false, false, args))(h)
}

// put publishes as a plain client, and waits for the confirm.
func (h *host) put(exchange, key string, m amqp.Publishing) {
	h.Helper()
	ch := h.channel()
	defer ch.Close()
	check(h, ch.Confirm(false))
	if !must(ch.PublishWithDeferredConfirm(exchange, key, false, false, m))(h).Wait() {
		h.Fatal("a plain publish was refused")
	}
}

// get takes a message as a plain client.
func (h *host) get(queue string) (d amqp.Delivery) {
	h.Helper()
	ch := h.channel()
	defer ch.Close()
	eventually(h, "a message in "+queue, func() (ok bool) {
		var err error
		d, ok, err = ch.Get(queue, true)
		check(h, err)
		return ok
	})
	return d
}

// awaitReady waits until a queue has n messages that nobody holds.
func (h *host) awaitReady(queue string, n int) {
	h.Helper()
	ch := h.channel()
	defer ch.Close()
	eventually(h, fmt.Sprintf("%d ready in %s", n, queue), func() bool {
		return must(ch.QueueDeclarePassive(queue, false, false, false, false, nil))(h).Messages == n
	})
}

func (h *host) eval(format string, args ...any) string {
	h.Helper()
	return must(h.node.Eval(fmt.Sprintf(format, args...)))(h)
}

// stall keeps a quorum queue's process from running for d, as a busy node would.
func (h *host) stall(queue string, d time.Duration) {
	h.Helper()
	h.eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<%q>>)), {Name, _} = amqqueue:get_pid(Q),
		ok = sys:suspend(Name), {ok, _} = timer:apply_after(%d, sys, resume, [Name])`, h.vhost, queue, d.Milliseconds())
}

// addUser makes a user with the password "hunter2" and these permission patterns.
func (h *host) addUser(configure, write, read string) (userinfo string) {
	h.Helper()
	name := "user-" + rand.Text()
	h.eval(`ok = rabbit_auth_backend_internal:add_user(<<%q>>, <<"hunter2">>, <<"guest">>),
		ok = rabbit_auth_backend_internal:set_permissions(<<%[1]q>>, <<%q>>, <<%q>>, <<%q>>, <<%q>>, <<"guest">>)`,
		name, h.vhost, configure, write, read)
	return name + ":hunter2"
}

// A session is a connection of the adapter, with no engine above it.
type session struct {
	*host
	conn    adapters.Conn
	notices chan adapters.Notice
}

func (h *host) dial() *session {
	h.Helper()
	s := &session{host: h, notices: make(chan adapters.Notice, 1000)}
	s.conn = must(must(h.cfg.Connector())(h).Dial(h.ctx, func(n adapters.Notice) { s.notices <- n }))(h)
	h.Cleanup(func() { check(h, s.conn.Close(h.ctx)) })
	return s
}

func queue(name string) adapters.Address { return adapters.Address{Kind: adapters.Queue, Name: name} }

func topic(name, group string) adapters.Address {
	return adapters.Address{Kind: adapters.Topic, Name: name, Group: group, Subscriber: "s"}
}

// publish sends one batch through a new publisher.
func (s *session) publish(a adapters.Address, batch []adapters.Message) error {
	s.Helper()
	p := must(s.conn.Publisher(s.ctx, a))(s)
	defer func() { check(s, p.Close(s.ctx)) }()
	if wait := p.Publish(s.ctx, batch); wait != nil {
		return wait(s.ctx)
	}
	return nil
}

// send publishes messages, which must all be confirmed.
func (s *session) send(a adapters.Address, batch ...adapters.Message) {
	s.Helper()
	check(s, s.publish(a, batch))
	for _, m := range batch {
		check(s, m.Err)
	}
}

// numbered returns messages whose bodies count from 0.
func numbered(name string, n int) []adapters.Message {
	batch := make([]adapters.Message, n)
	for i := range batch {
		batch[i] = adapters.Message{Name: name, Body: []byte(strconv.Itoa(i))}
	}
	return batch
}

type reader struct {
	*session
	adapters.Subscription
}

func (s *session) subscribe(a adapters.Address, window int) reader {
	s.Helper()
	r := reader{s, must(s.conn.Subscribe(s.ctx, a))(s)}
	r.resize(window)
	return r
}

func (r reader) resize(window int) {
	r.Helper()
	check(r, r.SetWindow(r.ctx, window))
}

// read receives exactly n messages.
func (r reader) read(n int) []adapters.Message {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	got := make([]adapters.Message, n)
	for have := 0; have < n; {
		more, err := r.Receive(ctx, got[have:])
		if err != nil {
			r.Fatalf("after %d of %d messages: %v", have, n, err)
		}
		have += more
	}
	return got
}

func (r reader) settle(op adapters.Op, messages ...adapters.Message) {
	r.Helper()
	outcomes := make([]adapters.Outcome, len(messages))
	for i, m := range messages {
		outcomes[i] = adapters.Outcome{Token: m.Token, Op: op}
	}
	check(r, r.Settle(r.ctx, outcomes))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for must(f())(t).
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func next[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	ok := false
	select {
	case v, ok = <-c:
	case <-time.After(patience):
	}
	if !ok {
		t.Fatalf("no %T came", v)
	}
	return v
}
