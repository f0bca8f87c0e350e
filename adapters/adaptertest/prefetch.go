package adaptertest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/bind"
)

// Promise 6 for receiving: prefetch follows the reader.
var prefetchTests = []test{
	{timed, queues | sharing, slowWorkersShareABacklog},
	{timed, queues | sharing, prefetchedMessagesAreWorkedOnce},
	{timed, queues | sharing, idleReaderHandsItsPrefetchBack},
	{timed, always, slowReaderLosesNothingInSilence},
	{quick, always, readerMayHoldHundreds},
	{quick, queues, maxInFlightBoundsWhatIsHeld},
}

// shareBacklog has two workers do n jobs, each once and at the first attempt.
// It returns how many the first worker did.
func (e *env) shareBacklog(address bind.Address[int], n int, job time.Duration) int {
	e.Helper()
	e.fill(address, 0, n)
	var (
		got     tally
		done    [2]atomic.Int32
		retried atomic.Int32
	)
	for i, r := range []*bind.Receiver[int]{recv(e, e.connect(), address), recv(e, e.connect(), address)} {
		async(func() error {
			return r.Each(1, func(_ context.Context, m *bind.Msg[int]) error {
				time.Sleep(job)
				if m.Attempt > 1 {
					retried.Add(1)
				}
				done[i].Add(1)
				got.add(m.Value)
				return nil
			})
		})
	}
	e.expectAllOnce(&got, 0, n)
	equal(e, "jobs that used up an attempt while they waited", retried.Load(), 0)
	return int(done[0].Load())
}

func slowWorkersShareABacklog(e *env) {
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		if first := e.shareBacklog(address, 20, 300*time.Millisecond); first < 7 || first > 13 {
			e.Errorf("two workers shared 20 jobs as %d and %d", first, 20-first)
		}
	})
}

// With a short lease, a message that waits its turn must be extended too.
func prefetchedMessagesAreWorkedOnce(e *env) {
	e.shareBacklog(e.work(), 10, 1500*time.Millisecond)
}

func idleReaderHandsItsPrefetchBack(e *env) {
	const (
		warmUp, n = 300, 400
		kept      = 2 // something must stay on offer, or a reader's return would go unseen
		idleAfter = 5 * time.Second
	)
	address := e.work()
	e.fill(address, 0, n) // first, since a reader that is seen to pause is given longer
	idle := recv(e, e.connect(), address)
	e.expectInOrder(idle, 0, warmUp)

	start := time.Now()
	got := consume(recv(e, e.connect(), address))
	e.eventually("the idle reader's prefetch", func() bool { return got.distinct() >= n-warmUp-kept })
	e.took("handing back", start, 0, 2*idleAfter)

	async(func() error { return idle.Each(1, got.handle) })
	e.expectAllOnce(got, warmUp, n)
}

func slowReaderLosesNothingInSilence(e *env) {
	n := scaled(5000)
	address, c := e.work(), e.connect()
	r := recv(e, c, address)
	var got tally
	async(func() error {
		return r.Each(1, func(_ context.Context, m *bind.Msg[int]) error {
			if got.add(m.Value); m.Value < n/5 {
				time.Sleep(5 * time.Millisecond)
			}
			return nil
		})
	})
	e.fill(address, 0, n)
	if e.has(queues) {
		e.expectAllOnce(&got, 0, n)
	}
	e.eventually("each message to be received or reported as dropped", func() bool {
		return got.distinct()+int(c.Stats().Dropped) == n
	})
}

func readerMayHoldHundreds(e *env) {
	const n = 500
	e.onEveryKind(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address)
		e.sendRange(s, 0, n)
		var held []*bind.Msg[int]
		for i := range n {
			held = append(held, e.take(r, i))
		}
		for _, m := range held {
			m.Ack()
		}
		e.ok(c.Drain(e.ctx))
		equal(e, "Stats.Acked", c.Stats().Acked, n)
	})
}

func maxInFlightBoundsWhatIsHeld(e *env) {
	const limit = 5
	_, r, s := ends(e, e.work(), bind.WithMaxInFlight(limit))
	e.sendRange(s, 0, 3*limit)
	var held []*bind.Msg[int]
	for n := range limit {
		held = append(held, e.take(r, n))
	}
	silent(e, r.C, moment)
	held[0].Ack()
	e.take(r, limit)
	silent(e, r.C, moment)
}
