package adaptertest

import (
	"math"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Promises 3 and 4: a message stays at the broker, and stays ours, until it is settled.
var settleTests = []test{
	{timed, queues, onlyUnsettledMessagesReturn},
	{timed, queues, staleAckTouchesNothing},
	{timed, queues, heldMessageOutlivesItsLease},
	{timed, queues, maxHoldWarnsAndThenRetries},
	{heavy, queues, noBrokerLimitDropsAMessageHandedBackOften},
	{quick, always, firstSettlementWins},
	{quick, always, ackAfterFollowsTheSend},
	{quick, always, postponeCostsNoAttempt},
	{quick, always, recvChanAcksOnHandOver},
}

// soon is a schedule that retries twice, with hardly a wait.
func soon() bind.RecvOption {
	return bind.WithRetry(bind.Delays(10*time.Millisecond, 10*time.Millisecond))
}

func onlyUnsettledMessagesReturn(e *env) {
	lease := e.lease()
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address)
		e.sendRange(s, 0, 10)
		e.expectInOrder(r, 0, 5)
		held := e.take(r, 5)
		ctx := held.Context()
		_ = c.Close() // it may mention the held message
		closed := time.Now()
		closes(e, ctx.Done())
		held.Ack() // too late to count

		r = recv(e, e.connect(), address)
		e.expectOnce(r, 5, 10)
		silent(e, r.C, max(moment, time.Until(closed.Add(lease+lease/4))))
	})
}

func staleAckTouchesNothing(e *env) {
	e.isolate()
	address := e.work()
	c, r, s := ends(e, address)
	e.ok(s.Publish(e.ctx, 0))
	stale := e.take(r, 0)
	e.server.Cut()
	closes(e, stale.Context().Done())

	// The new session may well use the stale delivery's token again.
	again := e.take(r, 0)
	if again.Attempt < 2 && e.countsDeliveries() {
		e.Errorf("a redelivery has Attempt %d, though the broker counts them", again.Attempt)
	}
	stale.Ack()
	e.ok(c.Flush(e.ctx))
	silent(e, again.Context().Done(), moment)
	again.Postpone(0)
	e.ok(c.Close())
	e.take(recv(e, e.connect(), address), 0).Ack()
}

func heldMessageOutlivesItsLease(e *env) {
	hold := max(e.lease()*3/2, 2*time.Second)
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address)
		e.ok(s.Publish(e.ctx, 0))
		m := e.take(r, 0)
		rivals := []*bind.Receiver[int]{r}
		if e.has(sharing) {
			rivals = append(rivals, recv(e, e.connect(), address))
		}
		stolen := consume(rivals...)
		silent(e, m.Context().Done(), hold)
		m.Ack()
		e.ok(c.Drain(e.ctx))
		equal(e, "deliveries of a held message", stolen.count(0), 0)
	})
}

func maxHoldWarnsAndThenRetries(e *env) {
	const limit = 4 * time.Second
	c, r, s := ends(e, e.work(), bind.WithMaxHold(limit), soon())
	start := time.Now()
	e.ok(s.Publish(e.ctx, 0))
	forgotten := e.take(r, 0)
	inTransit := time.Since(start)
	closes(e, forgotten.Context().Done())
	e.took("the end of a forgotten message's context", start, limit, inTransit+limit)

	retried := e.event(c, chanmq.EventRetried)
	e.wantErr(retried.Err, chanmq.ErrHeldTooLong)
	if warning := e.event(c, chanmq.EventWarning); !warning.Time.Before(retried.Time) {
		e.Errorf("the warning came at %v, after the retry at %v", warning.Time, retried.Time)
	}
	again := e.take(r, 0)
	equal(e, "Attempt", again.Attempt, 2)
	forgotten.Reject(errJob) // too late to count
	again.Ack()
	e.ok(c.Drain(e.ctx))
	equal(e, "Stats.Failed", c.Stats().Failed, 0)
}

// NSQ's client gives up after 5 deliveries, and a quorum queue after 20.
func noBrokerLimitDropsAMessageHandedBackOften(e *env) {
	address, c := e.work(), e.connect()
	e.fill(address, 0, 1)
	for range 25 {
		r := recv(e, c, address)
		e.take(r, 0).Postpone(time.Minute)
		e.ok(r.Close())
	}
	e.take(recv(e, c, address), 0).Ack()
	equal(e, "Stats.Failed", c.Stats().Failed, 0)
}

func firstSettlementWins(e *env) {
	c, r, s := ends(e, e.work(), soon())
	e.sendRange(s, 0, 2)
	acked, retried := e.take(r, 0), e.take(r, 1)
	acked.Ack()
	acked.Ack()
	acked.Retry(errJob)
	acked.Reject(errJob)
	acked.Postpone(0)
	retried.Retry(errJob)
	retried.Ack()
	retried.Reject(errJob)
	e.take(r, 1).Ack()
	silent(e, r.C, moment)
	e.ok(c.Drain(e.ctx))
	stats := c.Stats()
	equal(e, "acked, retried and failed", []uint64{stats.Acked, stats.Retried, stats.Failed}, []uint64{2, 1, 0})
}

func ackAfterFollowsTheSend(e *env) {
	e.isolate()
	source, sink := e.work(), workAt[float64](e, newName())
	c := e.direct()
	in, results := recv(e, c, source, soon()), recv(e, c, sink)
	out := send(e, e.connect(), sink)
	e.fill(source, 0, 1)

	e.take(in, 0).AckAfter(out.Go(e.ctx, math.NaN()))
	m := e.take(in, 0)
	equal(e, "Attempt after a failed send", m.Attempt, 2)

	e.freeze()
	m.AckAfter(out.Go(e.ctx, 1))
	silent(e, results.C, moment)
	equal(e, "Stats.Acked before the send is confirmed", c.Stats().Acked, 0)
	e.server.Thaw()
	equal(e, "the result", next(e, results.C).Value, 1)
	e.eventually("the ack", func() bool { return c.Stats().Acked == 1 })
}

func postponeCostsNoAttempt(e *env) {
	const wait = 300 * time.Millisecond
	c, r, s := ends(e, e.work(), bind.WithRetry(bind.Delays()))
	e.ok(s.Publish(e.ctx, 0))
	m := e.take(r, 0)
	for range 3 {
		start := time.Now()
		m.Postpone(wait)
		m = e.take(r, 0)
		e.took("a postponement", start, wait, wait)
		equal(e, "Attempt", m.Attempt, 1)
	}
	m.Postpone(time.Hour)
	e.sendRange(s, 1, 20)
	e.expectInOrder(r, 1, 20)
	equal(e, "retries and failures", c.Stats().Retried+c.Stats().Failed, 0)
}

func recvChanAcksOnHandOver(e *env) {
	address, c := e.work(), e.connect()
	ch := make(chan int)
	b, err := bind.RecvChan(e.ctx, c.Conn, address, ch)
	e.ok(err)
	e.fill(address, 0, 20)
	for n := range 10 {
		equal(e, "value", next(e, ch), n)
	}
	e.ok(b.Close())
	silent(e, ch, 0) // it is ours, so it stays open
	if e.has(queues) {
		e.expectHandedBack(recv(e, c, address), 10, 20)
	}
}
