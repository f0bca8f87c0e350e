package adaptertest

import (
	"math"
	"strings"
	"sync"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Promises 1, 2 and 5, and promise 6 for sending.
var sendTests = []test{
	{quick, always, boundMeansReady},
	{quick, always, valuesArriveInOrder},
	{quick, always, concurrentPublishersLoseNothing},
	{quick, queues, queueKeepsWhatCameBeforeAnyReceiver},
	{quick, always, flushCoversEverySender},
	{quick, always, unencodableValueCostsNoOther},
	{quick, sizeLimit, oversizedValueCostsNoOther},
	{quick, always, closingSenderChannelDrains},
	{quick, always, sendChanDrainsItsBuffer},
	{heavy, always, uncollectedUnsentValuesBlockSends},
}

func boundMeansReady(e *env) {
	e.onEveryKind(func(e *env, address bind.Address[int]) {
		s, c := send(e, e.connect(), address), e.connect()
		for n := range 10 {
			r := recv(e, c, address)
			e.ok(s.Publish(e.ctx, n))
			e.take(r, n).Ack()
			e.ok(r.Drain(e.ctx))
		}
	})
}

func valuesArriveInOrder(e *env) {
	n := scaled(2000)
	e.onEveryKind(func(e *env, address bind.Address[int]) {
		r, s := recv(e, e.connect(), address), send(e, e.connect(), address)
		// A reader that sat out a slow Flush would have its prefetch handed back.
		for i := range n {
			put(e, s.C, i)
		}
		e.expectInOrder(r, 0, n)
		e.ok(s.Flush(e.ctx))

		var futures []*bind.Future[bind.Receipt]
		for i := range n {
			futures = append(futures, s.Go(e.ctx, i))
		}
		e.expectInOrder(r, 0, n)
		for _, f := range futures {
			_, err := f.Wait(e.ctx)
			e.ok(err)
		}
	})
}

func concurrentPublishersLoseNothing(e *env) {
	const publishers, each = 16, 20
	_, r, s := ends(e, e.work())
	var wg sync.WaitGroup
	for p := range publishers {
		wg.Go(func() {
			for i := range each {
				if err := s.Publish(e.ctx, p*each+i); err != nil {
					e.Errorf("Publish: %v", err)
				}
			}
		})
	}
	wg.Wait()
	e.expectOnce(r, 0, publishers*each)
}

func queueKeepsWhatCameBeforeAnyReceiver(e *env) {
	address := e.work()
	e.fill(address, 0, 100)
	e.expectInOrder(recv(e, e.connect(), address), 0, 100)
}

func flushCoversEverySender(e *env) {
	c := e.connect()
	e.ok(c.Ping(e.ctx))
	senders := []*bind.Sender[int]{send(e, c, e.work()), send(e, c, e.work())}
	for n := range 20 {
		for _, s := range senders {
			put(e, s.C, n)
		}
		e.ok(c.Flush(e.ctx))
		equal(e, "Stats.Sent after Flush", c.Stats().Sent, uint64(2*(n+1)))
	}
}

func unencodableValueCostsNoOther(e *env) {
	badValueCostsNoOther(e, []float64{1, 2, 3}, math.Inf(1), chanmq.ErrEncode)
}

func oversizedValueCostsNoOther(e *env) {
	badValueCostsNoOther(e, []string{"a", "b", "c"}, strings.Repeat("x", e.target.MaxMessage+1), chanmq.ErrTooLarge)
}

func badValueCostsNoOther[T comparable](e *env, good []T, bad T, cause error) {
	e.isolate() // some brokers answer a bad message by hanging up
	address := workAt[T](e, newName())
	r := recv(e, e.direct(), address)
	c := e.connect()
	s := send(e, c, address)
	for _, v := range []T{good[0], bad, good[1]} {
		put(e, s.C, v)
	}
	for range 2 { // every Flush says so until it is taken
		back := unsent[T](e, s.Flush(e.ctx))
		if len(back) != 1 || back[0].Value != bad {
			e.Fatalf("%d values were handed back, want only the bad one", len(back))
		}
		e.wantErr(back[0].Err, cause)
	}
	e.wantErr(e.event(c, chanmq.EventUnsent).Err, cause)
	equal(e, "values from TakeUnsent", len(s.TakeUnsent()), 1)

	e.wantErr(s.Publish(e.ctx, bad), cause)
	e.ok(s.Publish(e.ctx, good[2]))
	e.ok(s.Drain(e.ctx))

	// Finding the culprit may send its neighbours twice.
	for seen := 0; seen < len(good); {
		m := next(e, r.C)
		m.Ack()
		if m.Value == good[seen] {
			seen++
		} else if m.Value == bad || m.Value == good[len(good)-1] {
			e.Fatalf("good value %d was lost, or the bad one was sent", seen)
		}
	}
}

func closingSenderChannelDrains(e *env) {
	_, r, s := ends(e, e.work())
	for n := range 100 {
		put(e, s.C, n)
	}
	close(s.C)
	closes(e, s.Done())
	e.ok(s.Err())
	e.expectInOrder(r, 0, 100)
	e.wantErr(s.Publish(e.ctx, 0), chanmq.ErrClosed)
}

func sendChanDrainsItsBuffer(e *env) {
	const n = 1000
	e.isolate()
	address := e.work()
	r, c := recv(e, e.direct(), address), e.connect()
	ch := make(chan int, n)
	_, err := bind.SendChan(e.ctx, c.Conn, address, ch)
	e.ok(err)
	e.server.SetDelay(20 * time.Millisecond)
	for i := range n {
		ch <- i
	}
	e.ok(c.Drain(e.ctx))
	e.expectInOrder(r, 0, n)
	silent(e, ch, 0) // it is ours, so it stays open
}

func uncollectedUnsentValuesBlockSends(e *env) {
	c, r, s := ends(e, workAt[float64](e, newName()))
	taken := 0
	e.eventually("sends to block, with an event", func() bool { // to offer, a stall looks the same
		taken += offer(e, s.C, 100_000, func(int) float64 { return math.NaN() })
		return len(c.reported(chanmq.EventBlocked)) > 0
	})

	back := 0
	e.eventually("every bad value to be handed back", func() bool {
		back += len(s.TakeUnsent())
		return back == taken
	})
	put(e, s.C, 1)
	equal(e, "the value sent afterwards", next(e, r.C).Value, 1)
}
