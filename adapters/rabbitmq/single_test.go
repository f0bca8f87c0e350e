package rabbitmq_test

import (
	"context"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
)

func testFixedPrefetchSuitsSingleActiveConsumer(h *host) {
	h.cfg.Queue.Args = amqp.Table{amqp.SingleActiveConsumerArg: true}
	h.cfg.Prefetch = 10
	s := h.dial()
	s.send(queue("q"), numbered("q", 30)...)
	active := s.subscribe(queue("q"), 1)
	h.dial().subscribe(queue("q"), 10)
	for i := 0; i < 30; i += 10 {
		active.resize(10)
		got := active.read(10)
		inOrder(h, got, i)
		active.resize(1)
		active.settle(adapters.Ack, got...)
	}
	check(h, active.Close(h.ctx))
	check(h, s.conn.Ping(h.ctx))
}

func testDeclaredSingleActiveConsumer(h *host) {
	h.cfg.Queue.Args = amqp.Table{amqp.SingleActiveConsumerArg: true}
	s := h.dial()
	s.send(queue("q"), numbered("q", 30)...)
	active := s.subscribe(queue("q"), 30)
	h.dial().subscribe(queue("q"), 10)
	inOrder(h, active.read(30), 0)
}

// declareSingleActive makes a queue that the configuration says nothing about.
func (h *host) declareSingleActive(name string) {
	args := amqp.Table{amqp.SingleActiveConsumerArg: true}
	if h.cfg.Queue.Quorum {
		args[amqp.QueueTypeArg] = amqp.QueueTypeQuorum
	}
	h.declare(name, args)
}

// holdUntilWarned reads message n, and keeps it until the session warns of that.
func (r reader) holdUntilWarned(n int) []adapters.Message {
	r.Helper()
	held := r.read(1)
	inOrder(r.host, held, n)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	received := make(chan error, 1)
	go func() {
		_, err := r.Receive(ctx, make([]adapters.Message, 1))
		received <- err
	}()
	if n := next(r, r.notices); n.Kind != adapters.Warning || !strings.Contains(n.Err.Error(), "Config.Prefetch") {
		r.Fatalf("got %+v, want a warning that names the setting", n)
	}
	cancel()
	wantError(r, next(r, received), context.Canceled)
	return held
}

func testExistingSingleActiveConsumer(h *host) {
	h.declareSingleActive("q")
	s := h.dial()
	r := s.subscribe(queue("q"), 4)
	r.resize(1000)
	s.send(queue("q"), numbered("q", 601)...)
	first := 0
	if h.cfg.Queue.Quorum { // which does not say whether others wait
		r.settle(adapters.Ack, r.holdUntilWarned(0)...)
		first++
	}
	for i := first; i < 600; i += 200 {
		held := r.read(200)
		inOrder(h, held, i)
		r.settle(adapters.Ack, held...)
	}
}

func testSingleActiveConsumerIsNotOvertaken(h *host) {
	h.declareSingleActive("q")
	s := h.dial()
	s.send(queue("q"), numbered("q", 5)...)
	r := s.subscribe(queue("q"), 4)
	h.cfg.Prefetch = 10
	standby := h.dial().subscribe(queue("q"), 10)
	held := r.holdUntilWarned(0)
	h.awaitReady("q", 4)
	r.settle(adapters.Ack, held...)
	h.awaitReady("q", 0)

	// The broker chooses which of the two is active next.
	rest := append(r.stop(), standby.stop()...)
	equal(h, "messages left", len(rest), 4)
	inOrder(h, rest, 1)
}
