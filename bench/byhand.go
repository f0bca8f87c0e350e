package main

import (
	"cmp"
	"sync"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

var header = hand.Header{Trace: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", Tenant: "tenant-17"}

// byHand says how a hand-tuned client works. With only dial set, it pipelines
// its sends and acks what it has checked.
type byHand[T any] struct {
	dial    hand.Dialer
	waiters int  // goroutines that each wait for a confirm
	lone    bool // tuned for latency even if the trial has no pause
	queues  int  // that share the values, if more than one
	recv    func(h *handClient[T], queue string) (stop func())
}

type handClient[T any] struct {
	hand.Client
	shape[T]
	t *trial.T
}

func (b byHand[T]) open(t *trial.T, s shape[T]) ends[T] {
	depth := cmp.Or(t.Ahead, t.Count)/max(b.queues, 1) + 2
	client, err := b.dial(t.Context(), hand.Options{URL: t.URL, Lone: b.lone || t.Pause > 0, Depth: depth, Fail: t.Fail})
	t.Must(err)
	t.Defer(client.Close)
	h := &handClient[T]{client, s, t}
	if b.recv == nil {
		b.recv = (*handClient[T]).receive
	}
	return ends[T]{
		senders: b.waiters,
		recv:    func(queue string) func() { return b.recv(h, queue) },
		send: func(queue string) outlet[T] {
			p, closeProducer := h.producer(queue)
			o := outlet[T]{flush: func() { t.Must(p.Flush()) }, close: closeProducer}
			if b.waiters > 0 {
				o.put = func(v T) { t.Must(p.Publish(h.encode(v))) }
			} else {
				o.put, o.push = func(v T) { t.Must(p.Send(h.encode(v))) }, func() { t.Must(p.Push()) }
			}
			return o
		},
	}
}

// atEnd has f run when the trial ends, unless the function it returns ran it sooner.
func (h *handClient[T]) atEnd(f func()) func() {
	f = sync.OnceFunc(f)
	h.t.Defer(f)
	return f
}

func (h *handClient[T]) producer(queue string) (_ hand.Producer, closeProducer func()) {
	p, err := h.Producer(queue)
	h.t.Must(err)
	return p, h.atEnd(p.Close)
}

func (h *handClient[T]) consume(queue string, handler hand.Handler) (stop func()) {
	stop, err := h.Consume(queue, handler)
	h.t.Must(err)
	return h.atEnd(stop)
}

func (h *handClient[T]) encode(v T) (m hand.Message) {
	var err error
	m.Body, err = h.byHand.Encode(v)
	h.t.Fail(err)
	if h.headers {
		m.Header = header
	}
	return m
}

func (h *handClient[T]) decode(m hand.Message) T {
	v, err := h.byHand.Decode(m.Body)
	h.t.Fail(err)
	return v
}

func (h *handClient[T]) receive(queue string) func() {
	return h.consume(queue, hand.Handler{Each: func(m hand.Message) error {
		seq, intact := h.inspect(h.decode(m))
		h.t.Arrive(seq, intact && (!h.headers || m.Header == header))
		return nil
	}})
}

// next returns a producer for a new queue, whose messages are checked.
func (h *handClient[T]) next() hand.Producer {
	queue := h.t.Name()
	h.receive(queue)
	p, _ := h.producer(queue)
	return p
}

// relay sends each value on, and acks it once the copy is confirmed.
func (h *handClient[T]) relay(queue string) func() {
	p := h.next()
	return h.consume(queue, hand.Handler{Commit: p.Flush, Each: func(m hand.Message) error {
		return p.Send(h.encode(h.decode(m)))
	}})
}

// reject decodes each message, then moves its bytes to a failure queue, with headers.
func (h *handClient[T]) reject(queue string) func() {
	p := h.next()
	return h.consume(queue, hand.Handler{Commit: p.Flush, Each: func(m hand.Message) error {
		h.decode(m)
		return p.Send(hand.Message{Body: m.Body, Header: header})
	}})
}

// replay moves one message at a time, waiting until both its copy and its
// removal are confirmed, as Replay does.
func (h *handClient[T]) replay(queue string) func() {
	p := h.next()
	return h.consume(queue, hand.Handler{Singly: true, Each: func(m hand.Message) error {
		h.decode(m)
		return p.Publish(m)
	}})
}

// retryByCopy sends each message to its own queue again, with a header that says so.
func (h *handClient[T]) retryByCopy(queue string) func() {
	p, _ := h.producer(queue)
	return h.consume(queue, hand.Handler{Commit: p.Flush, Each: func(m hand.Message) error {
		v := h.decode(m)
		if m.Header != header {
			return p.Send(hand.Message{Body: m.Body, Header: header})
		}
		h.arrive(h.t, v)
		return nil
	}})
}

// retryByNak has the broker deliver each message twice.
func (h *handClient[T]) retryByNak(queue string) func() {
	tried := map[int]bool{}
	return h.consume(queue, hand.Handler{Each: func(m hand.Message) error {
		seq, intact := h.inspect(h.decode(m))
		if !tried[seq] {
			tried[seq] = true
			return hand.ErrAgain
		}
		delete(tried, seq)
		h.t.Arrive(seq, intact)
		return nil
	}})
}
