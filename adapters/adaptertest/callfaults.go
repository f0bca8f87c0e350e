package adaptertest

import (
	"errors"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Request-reply through drains and cuts.
var callFaultTests = []test{
	{heavy, services, cutsNeverCrossOrStrandCalls},
	{timed, services | noResponders, respondersGetTimeToReturn},
	{timed, services, lostReplyPathFailsPromptly},
	{timed, services, responderOutlivesACut},
	{quick, services, drainLetsAResponderFinish},
	{quick, services, drainLetsAClientCollect},
	{quick, services, closingRequesterChannelDrains},
	{quick, services, replyToADepartedClientHarmsNothing},
}

// expectCallsToWork calls until both ends are back from an outage.
func (e *env) expectCallsToWork(client *bind.Requester[int, int]) {
	e.Helper()
	e.eventually("calls to work again", func() bool {
		got, err := client.Call(e.timeout(slack), 7)
		return err == nil && got == answer(7)
	})
}

func respondersGetTimeToReturn(e *env) {
	e.isolate()
	c := e.connect()
	client := caller(e, c, newService(), bind.WithTimeout(testLimit))
	cut := time.Now()
	e.server.Cut()
	e.event(c, chanmq.EventResumed)
	_, err := client.Call(e.ctx, 0)
	e.expectCallError(err, chanmq.ErrNoResponders, "")
	e.took("giving up on them", cut, 2*time.Second, patience)
}

func cutsNeverCrossOrStrandCalls(e *env) {
	const cuts, burst = 10, 200
	e.isolate()
	service := newService()
	answerAll(serve(e, e.direct(), service))
	client := caller(e, e.connect(), service, bind.WithTimeout(patience))
	for round := range cuts {
		e.expectCallsToWork(client)
		futures := map[int]*bind.Future[int]{}
		for i := range burst {
			n := round*burst + i
			futures[n] = client.Go(e.ctx, n)
			if i == burst/2 {
				closes(e, futures[round*burst].Done())
				e.server.Cut()
			}
		}
		for n, f := range futures {
			if _, err := f.Wait(e.ctx); !errors.Is(err, chanmq.ErrReplyLost) {
				e.expectAnswer(f, n)
			}
		}
	}
}

func lostReplyPathFailsPromptly(e *env) {
	e.isolate()
	service := newService()
	responder, client := serve(e, e.direct(), service), caller(e, e.connect(), service)
	f := client.Go(e.ctx, 0)
	req := next(e, responder.C)
	start := time.Now()
	e.server.Cut()
	_, err := f.Wait(e.ctx)
	e.expectCallError(err, chanmq.ErrReplyLost, "")
	e.took("the failure", start, 0, 2*time.Second)

	req.Reply(answer(0))
	answerAll(responder)
	e.expectCallsToWork(client)
	_, again := f.Wait(e.ctx)
	e.wantErr(again, chanmq.ErrReplyLost) // a future resolves once
}

func responderOutlivesACut(e *env) {
	e.isolate()
	service := newService()
	answerAll(serve(e, e.connect(), service))
	client := caller(e, e.direct(), service)
	for range 3 {
		e.server.Cut()
		e.expectCallsToWork(client)
	}
}

func drainLetsAResponderFinish(e *env) {
	service, c := newService(), e.connect()
	responder, client := serve(e, c, service), caller(e, e.connect(), service)
	f := client.Go(e.ctx, 1)
	req := next(e, responder.C)
	drained := async(func() error { return c.Drain(e.ctx) })
	closes(e, responder.C)
	silent(e, drained, moment)
	req.Reply(answer(req.Value))
	e.ok(next(e, drained))
	e.expectAnswer(f, 1)
}

func drainLetsAClientCollect(e *env) {
	service, c := newService(), e.connect()
	responder, client := serve(e, e.connect(), service), caller(e, c, service)
	e.expectCollected(responder, client, func() error { return c.Drain(e.ctx) })
}

func closingRequesterChannelDrains(e *env) {
	responder, client := e.service()
	e.expectCollected(responder, client, func() error {
		close(client.C)
		<-client.Done()
		return client.Err()
	})
}

// expectCollected checks that drain waits for replies, but not for a reader of Futures.
func (e *env) expectCollected(responder *bind.Responder[int, int], client *bind.Requester[int, int], drain func() error) {
	e.Helper()
	const n = 10
	for i := range n {
		put(e, client.C, i)
	}
	drained := async(drain)
	held := e.hold(responder, n)
	silent(e, drained, moment)
	answerBackward(held)
	e.ok(next(e, drained))

	calls := rest(e, client.Futures)
	equal(e, "futures", len(calls), n)
	for i, call := range calls {
		e.expectAnswer(call.Future, i)
	}
}

func replyToADepartedClientHarmsNothing(e *env) {
	service, serving, departing := newService(), e.connect(), e.connect()
	responder := serve(e, serving, service)
	caller(e, departing, service).Go(e.ctx, 0)
	req := next(e, responder.C)
	_ = departing.Close() // it may mention the call
	req.Reply(answer(0))

	answerAll(responder)
	e.expectAnswer(caller(e, e.connect(), service).Go(e.ctx, 1), 1)
	e.ok(serving.Drain(e.timeout(patience)))
	equal(e, "Stats.Disconnects", serving.Stats().Disconnects, 0)
}
