package rabbitmq_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// inOrder checks that messages are first deliveries that count on from first.
func inOrder(h *host, messages []adapters.Message, first int) {
	h.Helper()
	for i, m := range messages {
		if string(m.Body) != strconv.Itoa(first+i) || m.Deliveries > 1 {
			h.Fatalf("got message %s, delivery %d; want %d for the first time", m.Body, m.Deliveries, first+i)
		}
	}
}

// stop ends intake, and returns what was unread.
func (r reader) stop() (unread []adapters.Message) {
	r.Helper()
	check(r, r.Stop(r.ctx))
	for {
		buf := make([]adapters.Message, 1000)
		n, err := r.Receive(r.ctx, buf)
		if errors.Is(err, io.EOF) {
			return unread
		}
		check(r, err)
		unread = append(unread, buf[:n]...)
	}
}

func testResizingKeepsOrder(h *host) {
	const total = 12000
	out, in := h.dial(), h.dial()
	r := in.subscribe(queue("q"), 1)
	all := numbered("q", total)
	out.send(queue("q"), all[:total/2]...)
	published := make(chan error, 1)
	p := must(out.conn.Publisher(h.ctx, queue("q")))(h)
	go func() {
		var err error
		for i := total / 2; i < total && err == nil; i += 50 {
			err = p.Publish(h.ctx, all[i:i+50])(h.ctx)
		}
		published <- err
	}()
	awaitPublisher := sync.OnceFunc(func() { check(h, next(h, published)) })

	windows := []int{2, 4, 8, 16, 32, 64, 128, 256, 100, 3, 512, 1024, 64, 1, 7, 200, 20}
	buf := make([]adapters.Message, 100)
	for have, resized := 0, 0; have < total; {
		// A quorum queue takes back a message that comes just as its idle consumer is cancelled.
		if h.cfg.Queue.Quorum && have > total/2-2*slices.Max(windows) {
			awaitPublisher()
		}
		clear(buf)
		got := buf[:must(r.Receive(h.ctx, buf))(h)]
		inOrder(h, got, have)
		if have += len(got); have > resized*300 {
			r.resize(windows[resized%len(windows)])
			resized++
		}
		r.settle(adapters.Ack, got...)
	}
	awaitPublisher()
	check(h, r.Close(h.ctx))
	out.send(queue("q"), adapters.Message{Name: "q", Body: []byte("last")})
	equal(h, "what follows the acked", string(h.get("q").Body), "last")
}

// The queue is silent not because it is empty, but because it has yet to see the acks.
func testShrinkingWaitsForASlowQueue(h *host) {
	h.cfg.Queue.Quorum = true
	s := h.dial()
	s.send(queue("q"), numbered("q", 500)...)
	r := s.subscribe(queue("q"), 200)
	held := r.read(200)
	h.stall("q", 600*time.Millisecond)
	r.settle(adapters.Ack, held...)
	r.resize(10)
	r.resize(300)
	inOrder(h, r.read(300), 200)
}

func testWindowCoversAllConsumers(h *host) {
	s := h.dial()
	s.send(queue("q"), numbered("q", 100)...)
	r := s.subscribe(queue("q"), 4)
	held := r.read(4)
	r.resize(16)
	held = append(held, r.read(12)...)
	h.awaitReady("q", 84)

	r.resize(6)
	r.settle(adapters.Ack, held[1:11]...)
	h.awaitReady("q", 84) // the 6 that are held fill it

	// Each settlement makes room for one, whoever delivered it.
	held = append(held[11:], held[0])
	for i := range 40 {
		r.settle(adapters.Ack, held[0])
		held = append(held[1:], r.read(1)...)
		inOrder(h, held[5:], 16+i)
		h.awaitReady("q", 83-i)
	}
}

func testManySmallResizes(h *host) {
	s := h.dial()
	s.send(queue("q"), numbered("q", 100)...)
	r := s.subscribe(queue("q"), 0)
	var held []adapters.Message
	for i := range 80 {
		r.resize(i + 1)
		held = append(held, r.read(1)...)
	}
	inOrder(h, held, 0)
	h.awaitReady("q", 20)
	r.settle(adapters.Ack, held...) // a quorum queue counts a cancelled consumer until then
	ch := h.channel()
	eventually(h, "a bounded number of consumers", func() bool {
		return must(ch.QueueDeclarePassive("q", false, false, false, false, nil))(h).Consumers <= 24
	})
}

func testStopHandsBackInOrder(h *host) {
	const total = 600
	s := h.dial()
	s.send(queue("q"), numbered("q", total)...)
	r := s.subscribe(queue("q"), 1)
	done := 0
	for window := 2; window <= 256; window *= 2 {
		r.resize(window)
		r.settle(adapters.Ack, r.read(window/2)...)
		done += window / 2
	}
	r.settle(adapters.Release, r.stop()...)
	check(h, r.Close(h.ctx))

	h.awaitReady("q", total-done)
	rest := s.subscribe(queue("q"), total).read(total - done)
	if h.cfg.Queue.Quorum { // which puts them at the front, but in any order
		slices.SortFunc(rest[:256], func(a, b adapters.Message) int { return bytes.Compare(a.Body, b.Body) })
	}
	for i, m := range rest {
		equal(h, "body", string(m.Body), strconv.Itoa(done+i))
	}
}

// A quorum queue's channel holds settlements back when many are under way.
func testCloseKeepsScatteredAcks(h *host) {
	const total = 2000
	s := h.dial()
	s.send(queue("q"), numbered("q", total)...)
	r := s.subscribe(queue("q"), total)
	got := r.read(total)
	check(h, r.Stop(h.ctx))
	r.settle(adapters.Ack, got[1:]...)
	check(h, r.Close(h.ctx))
	h.awaitReady("q", 1)
	equal(h, "the one left", string(h.get("q").Body), "0")
	h.awaitReady("q", 0)
}

func testAutoDeleteQueueSurvivesResizing(h *host) {
	must(h.channel().QueueDeclare("q", true, true, false, false, nil))(h)
	s := h.dial()
	s.send(queue("q"), numbered("q", 20)...)
	r := s.subscribe(queue("q"), 8)
	held := r.read(8)
	r.resize(0)
	r.settle(adapters.Ack, held...)
	r.resize(12)
	inOrder(h, r.read(12), 8)
}

// Acks far behind messages that are held may linger, but must go out unprompted,
// and on Close.
func testAcksOvertakeHeldMessages(h *host) {
	s := h.dial()
	s.send(queue("q"), numbered("q", 1200)...)
	r := s.subscribe(queue("q"), 600)
	got := r.read(600)
	r.settle(adapters.Ack, got[300:]...)
	got = append(got[:300], r.read(300)...)
	inOrder(h, got[300:], 600)

	r.settle(adapters.Ack, got[0])
	r.settle(adapters.Ack, got[300:]...)
	check(h, r.Close(h.ctx))
	h.awaitReady("q", 1200-601)
}

func testGatheredAcksGoOutUnprompted(h *host) {
	s := h.dial()
	s.send(queue("q"), numbered("q", 20)...)
	r := s.subscribe(queue("q"), 1000)
	for _, m := range r.read(20) {
		r.settle(adapters.Ack, m)
	}
	eventually(h, "the queue to have every ack", func() bool {
		return h.eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<"q">>)),
			[{messages, N}] = rabbit_amqqueue:info(Q, [messages]), N`, h.vhost) == "0"
	})
}
