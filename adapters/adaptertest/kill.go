package adaptertest

import (
	"bytes"
	"time"

	"github.com/chanmq/chanmq/bind"
)

// Promises 3 and 6 for a worker in another process, which is killed or whose
// heap is measured apart from the broker's.
var killTests = []test{
	{timed, queues | killProof, killedWorkersMessagesGoToAnother},
	{timed, queues | killProof, waitingRetrySurvivesAKill},
	{heavy, queues | killProof, backlogStaysAtTheBroker},
	{heavy, queues | processes | fullRun, largeMessagesKeepTheHeapBounded},
}

const mib = 1 << 20

func killedWorkersMessagesGoToAnother(e *env) {
	const limit, n = 35 * time.Second, 50
	name := newName()
	e.fill(bind.Queue[int](name), 0, n)
	e.startChild(orders{Queue: name, Hold: 20}).kill()
	start := time.Now()
	e.expectAll(consume(recv(e, e.connect(), bind.Queue[int](name))), 0, n)
	e.took("the return of a killed worker's messages", start, 0, limit-slack)
}

func waitingRetrySurvivesAKill(e *env) {
	const wait = 10 * time.Second
	name := newName()
	e.fill(bind.Queue[int](name), 0, 1)
	worker := e.startChild(orders{Queue: name, Retry: wait})
	worker.kill()
	m := e.take(recv(e, e.connect(), bind.Queue[int](name)), 0)
	e.took("the wait", worker.RetriedAt, wait, patience)
	equal(e, "Attempt", m.Attempt, 2)
}

func backlogStaysAtTheBroker(e *env) {
	const limit = 16 * mib // a third of the backlog
	n, name := scaled(50_000), newName()
	address, c := bind.Queue[string](name), e.direct()
	s := send(e, c, address)
	for i := range n {
		put(e, s.C, padded(i))
	}
	e.ok(s.Drain(e.ctx))

	worker := e.startChild(orders{Queue: name, Hold: 10})
	worker.kill()
	if worker.LiveHeap > limit {
		e.Errorf("a worker that read ten messages has a heap of %d MiB", worker.LiveHeap/mib)
	}
	e.expectAll(consumePadded(recv(e, c, address)), 0, n)
}

func largeMessagesKeepTheHeapBounded(e *env) {
	const limit, n = 256 * mib, 350
	e.isolate() // so that an embedded broker's memory is freed afterwards
	name := newName()
	s := send(e, e.direct(), bind.Queue[[]byte](name))
	body := bytes.Repeat([]byte("x"), 1_000_000)
	for range n {
		put(e, s.C, body)
	}
	e.ok(s.Drain(e.ctx))
	if peak := e.startChild(orders{Queue: name, Ack: n}).PeakHeap; peak > limit {
		e.Errorf("the worker's heap reached %d MiB", peak/mib)
	}
}
