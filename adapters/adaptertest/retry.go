package adaptertest

import (
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Retries and delayed sends.
var retryTests = []test{
	{timed, always, retriesFollowTheSchedule},
	{timed, always, defaultRetryWaitsFourSeconds},
	{timed, always, waitingRetryHoldsUpNothing},
	{timed, queues, retryWaitsAtTheBroker},
	{timed, queues, dayLongSchedulesAreAccepted},
	{timed, delays, delayedSendsComeWhenDue},
	{heavy, queues, thousandsOfWaitingRetriesHoldUpNothing},
	{quick, groups | topics, retryReachesOnlyTheGroupThatFailed},
	{quick, wildcards | groups, retryKeepsTheConcreteName},
}

// expectDue checks that a message comes after its wait: never early, and late
// by no more than a second or a tenth.
func (e *env) expectDue(r *bind.Receiver[int], n int, start time.Time, wait time.Duration) *bind.Msg[int] {
	e.Helper()
	m := e.take(r, n)
	e.took("the wait", start, wait, wait+max(time.Second, wait/10))
	return m
}

func retriesFollowTheSchedule(e *env) {
	waits := []time.Duration{700 * time.Millisecond, 0, 2300 * time.Millisecond}
	e.onEveryKind(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address, bind.WithRetry(bind.Delays(waits...)))
		e.ok(s.Publish(e.ctx, 7, append(headerOptions(awkwardHeader()), bind.WithID("job-7"))...))
		m := e.take(r, 7)
		name := m.Name
		for i, wait := range waits {
			start := time.Now()
			m.Retry(errJob)
			m = e.expectDue(r, 7, start, wait)
			equal(e, "Attempt", m.Attempt, i+2)
			equal(e, "ID", m.ID, "job-7")
			equal(e, "Name", m.Name, name)
			e.expectHeader(m.Header, awkwardHeader())
		}
		m.Retry(errJob)
		failed := e.event(c, chanmq.EventFailed)
		e.wantErr(failed.Err, errJob)
		equal(e, "attempts of the failure", failed.Attempts, len(waits)+1)
		equal(e, "retries reported", len(c.reported(chanmq.EventRetried)), len(waits))
		silent(e, r.C, moment)
	})
}

func defaultRetryWaitsFourSeconds(e *env) {
	_, r, s := ends(e, e.work())
	e.ok(s.Publish(e.ctx, 0))
	m, start := e.take(r, 0), time.Now()
	m.Retry(errJob)
	e.expectDue(r, 0, start, 4*time.Second).Ack()
}

func waitingRetryHoldsUpNothing(e *env) {
	const wait = 30 * time.Second
	c, r, s := ends(e, e.work(), bind.WithRetry(bind.Delays(wait)))
	e.ok(s.Publish(e.ctx, 0))
	e.take(r, 0).Retry(errJob)
	start := time.Now()
	e.sendRange(s, 1, 101)
	e.expectInOrder(r, 1, 101)
	err := c.Drain(e.ctx)
	e.took("100 messages and a drain", start, 0, wait/3)
	if e.has(queues) {
		e.ok(err)
	} else if stats := c.Stats(); err == nil && stats.Dropped+stats.Failed == 0 {
		e.Error("a retry that waited in the process was lost in silence")
	}
}

func retryWaitsAtTheBroker(e *env) {
	const wait = 6 * time.Second
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		c, r, s := ends(e, address, bind.WithRetry(bind.Delays(wait)))
		e.ok(s.Publish(e.ctx, 0))
		m, start := e.take(r, 0), time.Now()
		m.Retry(errJob)
		e.ok(c.Drain(e.ctx))

		r = recv(e, e.connect(), address)
		m = e.expectDue(r, 0, start, wait)
		equal(e, "Attempt", m.Attempt, 2)
		m.Ack()
		silent(e, r.C, moment)
	})
}

func dayLongSchedulesAreAccepted(e *env) {
	const day = 24 * time.Hour
	address, c := e.work(), e.connect()
	waits := make(chan time.Duration, 1)
	r := recv(e, c, address, bind.WithRetry(func(int) (time.Duration, bool) { return <-waits, true }))
	s := send(e, c, address)
	for n, wait := range []time.Duration{3 * day, day, 65536 * time.Second, 4096 * time.Second, time.Hour + 1} {
		e.ok(s.Publish(e.ctx, n))
		waits <- wait
		e.take(r, n).Retry(errJob)
		e.eventually("the retry to be stored", func() bool { return len(c.reported(chanmq.EventRetried)) > n })
	}

	// A short wait that begins last must not queue behind them.
	e.ok(s.Publish(e.ctx, 100))
	m, start := e.take(r, 100), time.Now()
	waits <- time.Second
	m.Retry(errJob)
	e.expectDue(r, 100, start, time.Second).Ack()
	silent(e, r.C, 4*moment)
	e.ok(c.Drain(e.ctx))
	equal(e, "failures and disconnects", c.Stats().Failed+c.Stats().Disconnects, 0)
	e.expectEmpty(address)
}

func delayedSendsComeWhenDue(e *env) {
	const short, long = 1500 * time.Millisecond, 1500*time.Millisecond + ample
	e.onStoredKinds(func(e *env, address bind.Address[int]) {
		r, c := recv(e, e.connect(), address), e.connect()
		s := send(e, c, address)
		e.ok(s.Publish(e.ctx, 3, bind.WithDelay(24*time.Hour)))
		longStart := time.Now()
		e.ok(s.Publish(e.ctx, 2, bind.WithDelay(long)))
		e.ok(s.Publish(e.ctx, 0))
		e.take(r, 0).Ack()
		shortStart := time.Now()
		e.ok(s.Publish(e.ctx, 1, bind.WithDelay(short)))
		e.ok(c.Drain(e.ctx))

		for _, m := range []*bind.Msg[int]{e.expectDue(r, 1, shortStart, short), e.expectDue(r, 2, longStart, long)} {
			equal(e, "Attempt", m.Attempt, 1)
			e.expectHeader(m.Header, nil)
			m.Ack()
		}
		silent(e, r.C, moment)
	})
}

// They outnumber the largest window, so they must not count against it.
func thousandsOfWaitingRetriesHoldUpNothing(e *env) {
	n := scaled(5000)
	c, r, s := ends(e, e.work(), bind.WithRetry(bind.Delays(30*time.Minute)))
	e.sendRange(s, 0, n)
	for range n {
		next(e, r.C).Retry(errJob)
	}
	e.sendRange(s, n, n+10)
	e.expectOnce(r, n, n+10)
	e.ok(c.Drain(e.ctx))
}

func retryReachesOnlyTheGroupThatFailed(e *env) {
	topic := bind.Topic[int](newName())
	c, failing, s := ends(e, topic.Group("failing"), soon())
	lone := recv(e, c, topic, soon())
	others := []*tally{consume(recv(e, c, topic.Group("other"))), consume(recv(e, c, topic))}
	e.ok(s.Publish(e.ctx, 0))
	for _, r := range []*bind.Receiver[int]{failing, lone} {
		e.take(r, 0).Retry(errJob)
		m := e.take(r, 0)
		equal(e, "Attempt", m.Attempt, 2)
		m.Ack()
	}
	for _, got := range others {
		e.expectAllOnce(got, 0, 1)
	}
	silent(e, failing.C, 0)
	silent(e, lone.C, 0)
}

func retryKeepsTheConcreteName(e *env) {
	stem := newName()
	_, r, s := ends(e, bind.Topic[int](stem+".>").Group("g"), soon())
	e.ok(s.Publish(e.ctx, 0, bind.WithName(stem+".a.b")))
	for range 3 {
		m := e.take(r, 0)
		equal(e, "Name", m.Name, stem+".a.b")
		m.Retry(errJob)
	}
}
