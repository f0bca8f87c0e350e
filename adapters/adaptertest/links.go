package adaptertest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Promises 2, 3 and 7 on links that are cut or frozen.
var linkTests = []test{
	{heavy, always, twentyCutsUnderLoadLoseNothing},
	{heavy, storedGroups, twentyCutsUnderLoadCostAGroupNothing},
	{heavy, queues, cutsLoseNoRetryOrFailure},
	{timed, always, sendsIntoADeadLinkAreSentAgain},
	{timed, processes, receiverNoticesASilentLink},
	{timed, always, frozenLinkBlocksSendsAndBoundsCalls},
	{timed, always, bindingResumesThoughNobodyReads},
	{timed, topics, topicReportsAGap},
}

// cutUnderLoad sends bursts of numbers, and cuts the link as each begins to
// arrive. It returns how many were confirmed, once the receiver is on a live
// link again: a drain on one that it does not yet know to be cut would rightly
// report its acks as in doubt.
func (e *env) cutUnderLoad(s *bind.Sender[int], got *tally, cuts, burst int) int {
	e.Helper()
	for round := range cuts {
		from := round * burst
		sent := async(func() error {
			for n := from; n < from+burst; n++ {
				select {
				case s.C <- n:
				case <-e.ctx.Done():
					return e.ctx.Err()
				}
			}
			return nil
		})
		e.eventually("the burst to begin arriving", func() bool {
			for n := from; n < from+burst; n++ {
				if got.count(n) > 0 {
					return true
				}
			}
			return false
		})
		e.server.Cut()
		e.ok(next(e, sent))
	}
	last := cuts * burst
	put(e, s.C, last)
	e.ok(s.Flush(e.ctx))
	e.expectAll(got, last, last+1)
	return last + 1
}

func twentyCutsUnderLoadLoseNothing(e *env) {
	e.cutsLoseNothing(e.work())
}

func twentyCutsUnderLoadCostAGroupNothing(e *env) {
	e.cutsLoseNothing(bind.Topic[int](newName()).Group("g"))
}

func (e *env) cutsLoseNothing(address bind.Address[int]) {
	e.isolate()
	sending, receiving := e.connect(), e.direct()
	if e.has(queues) { // what is not stored is safe only from the sender's outages
		receiving = e.connect()
	}
	r := recv(e, receiving, address)
	var (
		got     tally
		ids     sync.Map
		renamed atomic.Int32
	)
	loop := async(func() error {
		return r.Each(1, func(_ context.Context, m *bind.Msg[int]) error {
			if id, _ := ids.LoadOrStore(m.Value, m.ID); id != m.ID {
				renamed.Add(1)
			}
			got.add(m.Value)
			return nil
		})
	})
	n := e.cutUnderLoad(send(e, sending, address), &got, 20, scaled(500))
	e.expectAll(&got, 0, n)
	finish(e, r, loop)
	e.ok(sending.Drain(e.ctx))
	equal(e, "Stats.Sent", sending.Stats().Sent, uint64(n))
	equal(e, "Stats.Failed", receiving.Stats().Failed, 0)
	e.event(sending, chanmq.EventDisconnected, chanmq.EventInterrupted)
	if e.traits.IDs {
		equal(e, "values that were sent again under a new ID", renamed.Load(), 0)
	}
}

func cutsLoseNoRetryOrFailure(e *env) {
	e.isolate()
	address := e.work()
	c, r, s := ends(e, address, bind.WithRetry(func(int) (time.Duration, bool) { return 10 * time.Millisecond, true }))
	var got, succeeded tally
	async(func() error {
		return r.Each(4, func(_ context.Context, m *bind.Msg[int]) error {
			switch first := got.add(m.Value) == 1; {
			case m.Value%10 == 0:
				return bind.Permanent(errJob)
			case m.Value%2 == 0 && first:
				return errJob
			}
			succeeded.add(m.Value)
			return nil
		})
	})
	n := e.cutUnderLoad(s, &got, 10, 50)
	rejected := (n + 9) / 10
	e.eventually("every retried message", func() bool { return succeeded.distinct() == n-rejected })

	var failed tally
	e.eventually("every rejected message to be in the failure queue", func() bool {
		all, err := listFailures(e.ctx, c, address)
		e.ok(err)
		for _, f := range all {
			if failed.add(f.Value); f.Value%10 != 0 {
				e.Fatalf("message %d was failed, though the program never failed it: %s", f.Value, f.Cause)
			}
		}
		return failed.distinct() == rejected
	})
}

// expectSilenceNoticed waits for the heartbeats of a frozen link to run out.
func (e *env) expectSilenceNoticed(c *client) {
	e.Helper()
	if e.has(processes) {
		e.event(c, chanmq.EventDisconnected, chanmq.EventInterrupted)
	}
}

func sendsIntoADeadLinkAreSentAgain(e *env) {
	e.isolate()
	address, c := e.work(), e.connect()
	got := consume(recv(e, e.direct(), address))
	s := send(e, c, address)
	e.sendRange(s, 0, 50)
	e.freeze()
	for n := 50; n < 100; n++ {
		put(e, s.C, n)
	}
	e.expectSilenceNoticed(c)
	equal(e, "values confirmed", c.Stats().Sent, 50)
	e.server.Cut()
	e.server.Thaw()
	e.sendRange(s, 100, 150)
	e.expectAll(got, 0, 150)
}

func receiverNoticesASilentLink(e *env) {
	e.isolate()
	address, c := e.work(), e.connect()
	got := consume(recv(e, c, address))
	e.freeze()
	e.expectSilenceNoticed(c)
	e.server.Thaw()
	e.expectFlow(send(e, e.direct(), address), got, 0)
}

// expectFlow sends numbers until one arrives, since an address that stores
// nothing misses what comes before its receiver is back.
func (e *env) expectFlow(s *bind.Sender[int], got *tally, from int) {
	e.Helper()
	before := got.distinct()
	e.eventually("messages to flow again", func() bool {
		e.ok(s.Publish(e.ctx, from))
		from++
		return got.distinct() > before
	})
}

func frozenLinkBlocksSendsAndBoundsCalls(e *env) {
	e.isolate()
	c := e.connect()
	s := send(e, c, e.work())
	e.freeze()
	for name, call := range map[string]func(context.Context) error{
		"Publish": func(ctx context.Context) error { return s.Publish(ctx, 0) },
		"Ping":    c.Ping,
		"Recv":    func(ctx context.Context) error { _, err := bind.Recv(ctx, c.Conn, e.work()); return err },
		"Open":    func(ctx context.Context) error { _, err := e.dial(ctx, e.server.URL()); return err },
	} {
		start := time.Now()
		if err := call(e.timeout(moment)); err == nil {
			e.Errorf("%s succeeded on a frozen link", name)
		}
		e.took(name, start, 0, moment)
	}
	offer(e, s.C, 100_000, identity)
	e.wantErr(s.Flush(e.timeout(moment)), context.DeadlineExceeded)
	_ = c.Drain(e.timeout(moment)) // spares the broker what was offered
}

func bindingResumesThoughNobodyReads(e *env) {
	e.isolate()
	address, c := e.work(), e.connect()
	r := recv(e, c, address)
	s := send(e, e.direct(), address)
	e.sendRange(s, 0, 5)
	e.server.Cut()
	e.event(c, chanmq.EventInterrupted)
	e.event(c, chanmq.EventResumed)
	e.sendRange(s, 5, 10)
	got := consume(r)
	e.expectAll(got, 5, 10)
	if e.has(queues) {
		e.expectAll(got, 0, 5)
	}
}

func topicReportsAGap(e *env) {
	e.isolate()
	name, c := newName(), e.connect()
	got := consume(recv(e, c, bind.Topic[int](name)))
	e.server.Cut()
	equal(e, "the name in the event", e.event(c, chanmq.EventGap).Name, name)
	e.expectFlow(send(e, e.direct(), bind.Topic[int](name)), got, 0)
}
