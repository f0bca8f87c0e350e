package adaptertest

import (
	"context"
	"fmt"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Promises 6 and 7 when the broker stops and starts.
var restartTests = []test{
	{restart, always, channelsOutliveARestart},
	{restart, always, sendsBlockWhileTheBrokerIsAway},
	{restart, always, failedSendsCostThePoolNothing},
	{restart, always, openWaitsForTheBrokerOnlyIfAsked},
	{restart, always, drainWhileTheBrokerIsAwayHandsValuesBack},
	{restart, queues, storedMessagesSurviveARestart},
	{restart, queues, waitingRetriesSurviveARestart},
	{restart, queues, failuresSurviveARestart},
	{restart, services, callsOutliveARestart},
}

func channelsOutliveARestart(e *env) {
	const outage = 3 * time.Second // long enough for many attempts to redial
	addresses := []bind.Address[int]{e.work()}
	if e.has(topics | groups) {
		addresses = append(addresses, bind.Topic[int](newName()), bind.Topic[int](newName()).Group("g"))
	}
	c := e.connect()
	tallies, senders := make([]*tally, len(addresses)), make([]*bind.Sender[int], len(addresses))
	for i, address := range addresses {
		tallies[i], senders[i] = consume(recv(e, c, address)), send(e, c, address)
		e.sendRange(senders[i], 0, 10)
		e.expectAll(tallies[i], 0, 10)
	}
	var connects int
	e.whileDown(func() {
		e.event(c, chanmq.EventDisconnected)
		silent(e, senders[0].Done(), outage)
		connects = len(c.reported(chanmq.EventConnected))
	})
	for i := range addresses {
		e.expectFlow(senders[i], tallies[i], 10)
	}
	if len(c.reported(chanmq.EventConnected)) == connects || c.Stats().Disconnects == 0 {
		e.Errorf("the outage and the recovery were not both reported: %+v", c.Stats())
	}
	e.ok(c.Ping(e.ctx))
}

func sendsBlockWhileTheBrokerIsAway(e *env) {
	address, c := workAt[string](e, newName()), e.connect()
	s := send(e, c, address)
	var taken int
	e.whileDown(func() {
		// Half of 100,000 is far more than a bounded buffer should take.
		taken = offer(e, s.C, 50_000, padded)
	})
	e.ok(s.Flush(e.ctx))
	equal(e, "Stats.Sent", c.Stats().Sent, uint64(taken))
	if e.has(queues) {
		e.expectAll(consumePadded(recv(e, c, address)), 0, taken)
	}
}

func failedSendsCostThePoolNothing(e *env) {
	c := e.connect(chanmq.WithConnections(2))
	var senders []*bind.Sender[int]
	for range 4 {
		senders = append(senders, send(e, c, e.work()))
	}
	full := c.Stats().Connections
	e.whileDown(func() {
		const limit = 100 * time.Millisecond
		for n := range 10 {
			start := time.Now()
			e.wantErr(senders[n%len(senders)].Publish(e.timeout(limit), n), context.DeadlineExceeded)
			e.took("Publish", start, limit, limit)
		}
	})
	var results []<-chan error
	for _, s := range senders {
		results = append(results, async(func() error { return s.Publish(e.ctx, 10) }))
	}
	for _, result := range results {
		e.ok(next(e, result))
	}
	e.eventually("the pool to be at full size", func() bool { return c.Stats().Connections >= full })
}

func openWaitsForTheBrokerOnlyIfAsked(e *env) {
	var (
		c      *client
		opened <-chan error
	)
	e.whileDown(func() {
		start := time.Now()
		if _, err := e.dial(e.ctx, e.server.URL()); err == nil {
			e.Error("Open succeeded with no broker")
		}
		e.took("Open", start, 0, time.Second)
		opened = async(func() (err error) {
			c, err = e.dial(e.ctx, e.server.URL(), chanmq.WithDialRetry())
			return err
		})
		time.Sleep(moment)
	})
	e.ok(next(e, opened))
	e.ok(send(e, c, e.work()).Publish(e.ctx, 0))
}

func drainWhileTheBrokerIsAwayHandsValuesBack(e *env) {
	c, r, s := ends(e, e.work())
	e.whileDown(func() {
		for n := range 10 {
			put(e, s.C, n)
		}
		start := time.Now()
		err := c.Drain(e.timeout(time.Second))
		e.took("Drain", start, 0, time.Second)
		equal(e, "values handed back", len(unsent[int](e, err)), 10)
		closes(e, r.C)
	})
}

func storedMessagesSurviveARestart(e *env) {
	addresses := []bind.Address[int]{e.work()}
	if e.has(storedGroups) {
		addresses = append(addresses, e.newGroup())
	}
	var receivers []*bind.Receiver[int]
	for _, address := range addresses {
		_, r, s := ends(e, address)
		e.sendRange(s, 0, 100)
		e.take(r, 0) // held, with others prefetched and the rest waiting
		receivers = append(receivers, r)
	}
	e.whileDown(func() {})
	for _, r := range receivers {
		e.expectAll(consume(r), 0, 100)
	}
}

func waitingRetriesSurviveARestart(e *env) {
	const wait = 12 * time.Second
	address := e.work()
	c, r, s := ends(e, address, bind.WithRetry(bind.Delays(wait)))
	e.ok(s.Publish(e.ctx, 0))
	m, start := e.take(r, 0), time.Now()
	m.Retry(errJob)
	e.ok(s.Publish(e.ctx, 1, bind.WithDelay(wait)))
	e.ok(c.Drain(e.ctx))

	e.whileDown(func() {})
	r = recv(e, e.connect(chanmq.WithDialRetry()), address)
	attempts := map[int]int{}
	for len(attempts) < 2 {
		m := next(e, r.C)
		e.took(fmt.Sprint("the wait of message ", m.Value), start, wait, testLimit)
		attempts[m.Value] = m.Attempt
		m.Ack()
	}
	if attempts[0] < 2 {
		e.Errorf("the retry came as attempt %d", attempts[0])
	}
}

func failuresSurviveARestart(e *env) {
	address := e.work()
	numbers := e.reject(address, 5)
	e.whileDown(func() {})
	e.failures(e.connect(chanmq.WithDialRetry()), address, numbers...)
}

func callsOutliveARestart(e *env) {
	service := newService()
	responder := serve(e, e.connect(), service)
	client := caller(e, e.connect(), service, bind.WithTimeout(testLimit))
	unanswered := client.Go(e.ctx, 1)
	next(e, responder.C)
	e.whileDown(func() {
		_, err := unanswered.Wait(e.timeout(patience))
		e.wantErr(err, chanmq.ErrReplyLost)
	})
	answerAll(responder)
	e.expectCallsToWork(client)
}
