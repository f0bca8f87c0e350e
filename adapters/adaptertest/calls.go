package adaptertest

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Request-reply, one to one.
var callTests = []test{
	{heavy, services, hundredThousandCallsAnsweredOutOfOrder},
	{heavy, services, uncollectedFuturesBlockSends},
	{quick, services, servedMeansReady},
	{quick, services, requestsAndRepliesSurvive},
	{quick, services, clientsGetOnlyTheirOwnReplies},
	{quick, services, futuresComeAtOnceInSendOrder},
	{quick, services, futuresComeInReplyOrderIfAsked},
	{quick, services, respondersShareTheLoad},
	{timed, services, lateAnswerIsDiscarded},
}

func newService() bind.Procedure[int, int] { return bind.Service[int, int](newName()) }

// answer is the right reply to a numbered request.
func answer(n int) int { return 2*n + 1 }

// answerAll replies to every request until the responder ends, and counts them.
func answerAll(r *bind.Responder[int, int]) *tally {
	got := &tally{}
	async(func() error {
		return r.Each(4, func(_ context.Context, req *bind.Request[int, int]) (int, error) {
			got.add(req.Value)
			return answer(req.Value), nil
		})
	})
	return got
}

// service binds both ends of a new service, each on its own connection.
func (e *env) service(opts ...bind.ClientOption) (*bind.Responder[int, int], *bind.Requester[int, int]) {
	e.Helper()
	service := newService()
	responder := serve(e, e.connect(), service)
	return responder, caller(e, e.connect(), service, opts...)
}

func (e *env) expectAnswer(f *bind.Future[int], request int) {
	e.Helper()
	got, err := f.Wait(e.ctx)
	if err != nil || got != answer(request) {
		e.Fatalf("request %d: got %d and error %v, want %d", request, got, err, answer(request))
	}
}

// hold takes n requests, and answers none.
func (e *env) hold(r *bind.Responder[int, int], n int) []*bind.Request[int, int] {
	e.Helper()
	held := make([]*bind.Request[int, int], n)
	for i := range held {
		held[i] = next(e, r.C)
	}
	return held
}

func answerBackward(held []*bind.Request[int, int]) {
	for _, req := range slices.Backward(held) {
		req.Reply(answer(req.Value))
	}
}

func hundredThousandCallsAnsweredOutOfOrder(e *env) {
	n := scaled(100_000)
	responder, client := e.service(bind.WithTimeout(testLimit))
	go func() {
		var held []*bind.Request[int, int]
		seen := 0
		for req := range responder.C {
			held = append(held, req)
			if seen++; seen%100 == 0 {
				answerBackward(held)
				held = nil
			}
		}
	}()
	go func() {
		for i := range n {
			select {
			case client.C <- i:
			case <-client.Done():
				return
			}
		}
	}()
	for i := range n {
		call := next(e, client.Futures)
		if call.Request != i {
			e.Fatalf("future %d is that of request %d", i, call.Request)
		}
		e.expectAnswer(call.Future, i)
	}
}

func uncollectedFuturesBlockSends(e *env) {
	const room = 4096
	service, c := newService(), e.connect()
	served := answerAll(serve(e, e.connect(), service))
	client := caller(e, c, service, bind.WithTimeout(testLimit))
	for n := range room {
		put(e, client.C, n)
	}
	taken := room + offer(e, client.C, 10, func(n int) int { return room + n })
	e.event(c, chanmq.EventBlocked)
	e.expectAll(served, 0, room) // futures need no reader
	for n := range taken {
		e.expectAnswer(next(e, client.Futures).Future, n)
	}
}

func servedMeansReady(e *env) {
	service, c := newService(), e.connect()
	client := caller(e, e.connect(), service)
	for n := range 10 {
		responder := serve(e, c, service)
		answerAll(responder)
		e.expectAnswer(client.Go(e.ctx, n), n)
		e.ok(responder.Drain(e.ctx))
	}
}

func requestsAndRepliesSurvive(e *env) {
	name, c := newName(), e.connect()
	service := bind.Service[[]byte, []byte](name)
	responder, client := serve(e, c, service), caller(e, c, service)
	for _, body := range awkwardBodies() {
		f := client.Go(e.ctx, body, headerOptions(awkwardHeader())...)
		req := next(e, responder.C)
		equal(e, "Name", req.Name, name)
		e.expectHeader(req.Header, awkwardHeader())
		req.Reply(req.Value)
		req.Fail(errJob) // the first outcome wins
		got, err := f.Wait(e.ctx)
		if err != nil || !bytes.Equal(got, body) {
			e.Fatalf("got %.60q and error %v, want %.60q", got, err, body)
		}
	}
}

func clientsGetOnlyTheirOwnReplies(e *env) {
	service, shared := newService(), e.connect()
	answerAll(serve(e, shared, service))
	clients := []*bind.Requester[int, int]{
		caller(e, shared, service), caller(e, shared, service), caller(e, e.connect(), service),
	}
	futures := make([]*bind.Future[int], 150)
	for n := range futures {
		futures[n] = clients[n%len(clients)].Go(e.ctx, n)
	}
	for n, f := range futures {
		e.expectAnswer(f, n)
	}
}

func futuresComeAtOnceInSendOrder(e *env) {
	const n = 20
	responder, client := e.service()
	for i := range n {
		put(e, client.C, i)
	}
	var calls []*bind.Call[int, int]
	for i := range n {
		calls = append(calls, next(e, client.Futures))
		equal(e, "Request", calls[i].Request, i)
		equal(e, "resolved before any reply", isClosed(calls[i].Done()), false)
	}
	answerBackward(e.hold(responder, n))
	for i, call := range calls {
		e.expectAnswer(call.Future, i)
	}
}

func futuresComeInReplyOrderIfAsked(e *env) {
	const n = 10
	responder, client := e.service(bind.WithReplyOrder())
	for i := range n {
		put(e, client.C, i)
	}
	held := e.hold(responder, n)
	silent(e, client.Futures, moment/5)
	for _, req := range slices.Backward(held) {
		req.Reply(answer(req.Value))
		call := next(e, client.Futures)
		equal(e, "Request", call.Request, req.Value)
		equal(e, "resolved", isClosed(call.Done()), true)
		e.expectAnswer(call.Future, req.Value)
	}
}

func respondersShareTheLoad(e *env) {
	service := newService()
	first, second := answerAll(serve(e, e.connect(), service)), answerAll(serve(e, e.connect(), service))
	client := caller(e, e.connect(), service)
	calls := 0
	e.eventually("both responders to be given work", func() bool {
		futures := make([]*bind.Future[int], 50)
		for i := range futures {
			futures[i] = client.Go(e.ctx, calls+i)
		}
		for _, f := range futures {
			e.expectAnswer(f, calls)
			calls++
		}
		return first.distinct() > 0 && second.distinct() > 0
	})
	equal(e, "requests served", first.distinct()+second.distinct(), calls)
}

func lateAnswerIsDiscarded(e *env) {
	const callers = 100
	responder, client := e.service()
	impatient := async(func() error { _, err := client.Call(e.timeout(ample), -1); return err })
	late := next(e, responder.C)

	answers := make([]int, callers)
	var results []<-chan error
	for n := range answers {
		results = append(results, async(func() (err error) { answers[n], err = client.Call(e.ctx, n); return err }))
	}
	held := e.hold(responder, callers)
	e.wantErr(next(e, impatient), context.DeadlineExceeded)
	late.Reply(answer(late.Value))
	time.Sleep(moment)
	answerBackward(held)
	for n, result := range results {
		e.ok(next(e, result))
		equal(e, "answer", answers[n], answer(n))
	}
}
