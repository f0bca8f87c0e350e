package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Promise 10: Drain and Close.
var shutdownTests = []test{
	{quick, queues, drainWaitsForHeldAndHandsBackTheRest},
	{quick, queues, drainKeepsThePlace},
	{quick, noQueues, drainDeliversWhatIsTheOnlyCopy},
	{quick, always, drainWaitsForNoReader},
	{quick, always, drainOfSeveralStopsIntakeBeforeSenders},
	{timed, always, closeDoesNotWaitForHeldMessages},
	{timed, always, drainDeadlineSaysWhatWasUnsettled},
	{timed, always, drainOnAFrozenLinkHandsValuesBack},
	{timed, queues | acksRemove, drainSaysWhenAcksWentIntoADeadLink},
	{timed, queues | acksRemove, forcedDrainCountsItsAcks},
	{timed, always, closeOnAFrozenLinkKeepsItsLimit},
	{heavy, always, closeAmidUnreadConfirmations},
}

func drainWaitsForHeldAndHandsBackTheRest(e *env) {
	const warmUp, n = 100, 200
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address)
		e.sendRange(s, 0, n)
		e.expectInOrder(r, 0, warmUp)
		held := e.take(r, warmUp)
		drained := async(func() error { return c.Drain(e.ctx) })
		silent(e, drained, 2*moment)
		closes(e, r.C)
		e.ok(held.Context().Err())
		held.Ack()
		e.ok(next(e, drained))

		r = recv(e, e.connect(), address)
		start := time.Now()
		e.expectHandedBack(r, warmUp+1, n)
		e.took("receiving what was handed back", start, 0, slack) // it must not wait for a lease
		silent(e, r.C, moment)
	})
}

func drainKeepsThePlace(e *env) {
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address)
		e.sendRange(s, 0, 100)
		e.expectInOrder(r, 0, 50)
		e.ok(c.Drain(e.ctx))
		e.fill(address, 100, 110) // while nobody is bound

		r = recv(e, e.connect(), address)
		e.expectHandedBack(r, 50, 110)
		silent(e, r.C, moment)
	})
}

func drainDeliversWhatIsTheOnlyCopy(e *env) {
	const n = 100
	c, r, s := ends(e, e.work())
	e.sendRange(s, 0, n)
	e.expectInOrder(r, 0, 1)
	drained := async(func() error { return c.Drain(e.ctx) })
	for i := 1; i < n; i++ {
		time.Sleep(time.Millisecond)
		e.take(r, i).Ack()
	}
	closes(e, r.C)
	e.ok(next(e, drained))
}

func drainWaitsForNoReader(e *env) {
	const n = 50
	c, r, s := ends(e, e.work())
	c.Events(e.ctx)
	e.sendRange(s, 0, n)
	start := time.Now()
	err := c.Drain(e.ctx)
	e.took("Drain", start, 0, closeLimit)
	if e.has(queues) {
		e.ok(err)
	} else {
		equal(e, "messages left on the channel or reported as dropped", len(rest(e, r.C))+int(c.Stats().Dropped), n)
	}
}

func drainOfSeveralStopsIntakeBeforeSenders(e *env) {
	sink := e.work()
	results := recv(e, e.connect(), sink)
	receiving, in, s := ends(e, e.work())
	sending := e.connect()
	out := send(e, sending, sink)
	e.ok(s.Publish(e.ctx, 1))
	m := e.take(in, 1)

	drained := async(func() error { return chanmq.Drain(e.ctx, sending.Conn, receiving.Conn) })
	closes(e, in.C)
	silent(e, out.Done(), moment)
	m.AckAfter(out.Go(m.Context(), 2))
	e.ok(next(e, drained))
	e.take(results, 2).Ack()
	equal(e, "Stats.Acked", receiving.Stats().Acked, 1)
}

func closeDoesNotWaitForHeldMessages(e *env) {
	ended, cancel := context.WithCancel(e.ctx)
	cancel()
	for name, stop := range map[string]func(*client) error{
		"Close":                   (*client).Close,
		"DrainWithAnEndedContext": func(c *client) error { return c.Drain(ended) },
	} {
		e.run(name, func(e *env) {
			sink := e.work()
			results := recv(e, e.connect(), sink)
			c, r, s := ends(e, e.work())
			e.ok(s.Publish(e.ctx, 0))
			ctx := e.take(r, 0).Context()
			out := send(e, c, sink)
			for n := range 100 {
				put(e, out.C, n)
			}
			start := time.Now()
			_ = stop(c) // it may mention the held message
			e.took(name, start, 0, time.Second)
			closes(e, ctx.Done())
			e.expectInOrder(results, 0, 100) // sends are still waited for
		})
	}
}

func drainDeadlineSaysWhatWasUnsettled(e *env) {
	c, r, s := ends(e, e.work())
	e.ok(s.Publish(e.ctx, 0))
	ctx := e.take(r, 0).Context()
	start := time.Now()
	e.wantErr(c.Drain(e.timeout(time.Second)), context.DeadlineExceeded)
	e.took("Drain", start, time.Second, time.Second)
	closes(e, ctx.Done())
}

func drainOnAFrozenLinkHandsValuesBack(e *env) {
	const limit = 2 * time.Second
	e.stopOnAFrozenLink(limit, func(c *client) error { return c.Drain(e.timeout(limit)) })
}

func drainSaysWhenAcksWentIntoADeadLink(e *env) {
	e.isolate()
	address := e.work()
	e.fill(address, 0, 1)
	r := recv(e, e.connect(), address)
	m := e.take(r, 0)
	drained := async(func() error { return r.Drain(e.ctx) })
	closes(e, r.C)

	e.freeze()
	m.Ack()
	// Elsewhere the heartbeats end the link: NSQ's only receipt for an ack is
	// that it hangs up, which a cut would imitate.
	if !e.has(processes) {
		e.server.Cut()
	}
	const doubt = "acks may not have reached the broker"
	if err := next(e, drained); err == nil || !strings.Contains(err.Error(), doubt) || errors.Is(err, context.Canceled) {
		e.Fatalf("got error %v, want one that says %q and is no cancellation", err, doubt)
	}

	e.server.Cut()
	e.take(recv(e, e.direct(), address), 0).Ack()
}

// The link freezes first, so the ack may still be queued behind the request to stop.
func forcedDrainCountsItsAcks(e *env) {
	e.isolate()
	address := e.work()
	e.fill(address, 0, 1)
	c := e.connect()
	r := recv(e, c, address)
	m := e.take(r, 0)
	e.freeze()
	ctx, force := context.WithCancel(e.ctx)
	drained := async(func() error { return r.Drain(ctx) })
	closes(e, r.C)
	m.Ack()
	force()
	// If the heartbeats ended the link first, the ack was stale.
	if err := next(e, drained); !strings.Contains(fmt.Sprint(err), "acks unconfirmed: 1") && c.Stats().Disconnects == 0 {
		e.Fatalf("got error %v, want one that counts the ack", err)
	}
}

func closeOnAFrozenLinkKeepsItsLimit(e *env) {
	e.stopOnAFrozenLink(closeLimit, (*client).Close)
}

func (e *env) stopOnAFrozenLink(limit time.Duration, stop func(*client) error) {
	const n = 100
	e.isolate()
	c, r, s := ends(e, e.work())
	e.sendRange(s, 0, 5)
	m := e.take(r, 0)
	e.freeze()
	m.Ack()
	for i := range n {
		put(e, s.C, i)
	}
	start := time.Now()
	err := stop(c)
	e.took("stopping", start, 0, limit)
	equal(e, "values in the error", len(unsent[int](e, err)), n)
	taken := s.TakeUnsent()
	equal(e, "values taken back", len(taken), n)
	for i, u := range taken {
		equal(e, "unsent value", u.Value, i)
	}
	closes(e, r.Done())
	closes(e, s.Done())
}

func closeAmidUnreadConfirmations(e *env) {
	const each = 50
	rounds := scaled(100)
	address := e.work()
	got := consume(recv(e, e.connect(), address))
	for round := range rounds {
		c := e.connect()
		c.Events(e.ctx)
		s := send(e, c, address)
		for i := range each {
			s.Go(e.ctx, round*each+i)
		}
		start := time.Now()
		e.ok(c.Close())
		e.took("Close", start, 0, closeLimit)
	}
	e.expectAllOnce(got, 0, rounds*each)
}
