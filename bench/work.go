package main

import (
	"sync/atomic"

	"github.com/chanmq/chanmq/bench/internal/peer"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

// An outlet is a sending end. Only put is required.
type outlet[T any] struct {
	put   func(T)
	push  func() // writes what put has buffered
	flush func() // waits for every confirm
	close func()
}

// ends are a contender's ways to use a queue, on connections that are open.
// Every piece of work is written once, in these terms, for chanmq and for the
// clients that it is compared with.
type ends[T any] struct {
	send func(queue string) outlet[T]
	// recv starts to report values to the trial. stop is optional to call.
	recv    func(queue string) (stop func())
	senders int // goroutines that put

	prepare func(queue string) // if not nil, runs untimed between a backlog and recv
}

// An opener connects a contender.
type opener[T any] func(*trial.T, shape[T]) ends[T]

// pump sends the trial's values, and waits for the confirms.
func pump[T any](t *trial.T, s shape[T], senders int, outlets ...outlet[T]) {
	deal(t, s, senders, outlets)
	for _, o := range outlets {
		if o.flush != nil {
			o.flush()
		}
	}
}

// timePump measures pump, after a warm-up.
func timePump[T any](t *trial.T, s shape[T], senders int, outlets ...outlet[T]) {
	t.WarmUp(func() { deal(t, s, senders, outlets) })
	t.Measure(func() { pump(t, s, senders, outlets...) })
}

// deal puts values to each outlet in turn.
func deal[T any](t *trial.T, s shape[T], senders int, outlets []outlet[T]) {
	var push func()
	if outlets[0].push != nil {
		push = func() {
			for _, o := range outlets {
				o.push()
			}
		}
	}
	if t.Pause > 0 {
		senders = 1
	}
	t.Parallel(max(senders, 1), func() {
		for seq, ok := t.Next(push); ok; seq, ok = t.Next(push) {
			outlets[seq%len(outlets)].put(s.make(seq))
		}
	})
	if push != nil {
		push()
	}
}

// live times a stream from its first send to its last arrival.
func live[T any](s shape[T], open opener[T]) func(*trial.T) { return spread(1, s, open) }

// spread is live over many queues.
func spread[T any](queues int, s shape[T], open opener[T]) func(*trial.T) {
	return func(t *trial.T) {
		e := open(t, s)
		outlets := make([]outlet[T], queues)
		overlapped(t, queues, func(i int) {
			queue := t.Name()
			e.recv(queue)
			outlets[i] = e.send(queue)
		})
		timePump(t, s, e.senders, outlets...)
	}
}

// overlapped calls f for each number below n, several at a time: declaring a queue is mostly waiting.
func overlapped(t *trial.T, n int, f func(int)) {
	var next atomic.Int64
	t.Parallel(min(n, 16), func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			f(i)
		}
	})
}

// backlog times the receiving of what was sent beforehand.
func backlog[T any](s shape[T], open opener[T]) func(*trial.T) {
	return func(t *trial.T) {
		e, queue := open(t, s), t.Name()
		pump(t, s, e.senders, e.send(queue))
		if e.prepare != nil {
			e.prepare(queue)
		}
		t.Measure(func() { e.recv(queue) })
	}
}

// churn binds both ends, passes one value and closes them, over and over.
func churn[T any](s shape[T], open opener[T]) func(*trial.T) {
	return func(t *trial.T) {
		e, queue := open(t, s), t.Name()
		t.Measure(func() {
			pump(t, s, 1, outlet[T]{put: func(v T) {
				stop, o := e.recv(queue), e.send(queue)
				o.put(v)
				o.flush()
				t.Await(t.Sent())
				o.close()
				stop()
			}})
		})
	}
}

// viaPeer opens a library that sends and receives bytes.
func viaPeer[T any](stream peer.Stream, senders int, e peer.Encoding[T]) opener[T] {
	return func(t *trial.T, s shape[T]) ends[T] {
		var publish func([]byte) error
		return ends[T]{
			senders: senders,
			recv: func(queue string) func() {
				publish = stream(t, queue, func(body []byte) {
					v, err := e.Decode(body)
					t.Fail(err)
					s.arrive(t, v)
				})
				return nil
			},
			send: func(string) outlet[T] {
				return outlet[T]{put: func(v T) {
					body, err := e.Encode(v)
					t.Must(err)
					t.Must(publish(body))
				}}
			},
		}
	}
}
