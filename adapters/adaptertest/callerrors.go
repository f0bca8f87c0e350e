package adaptertest

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// The ways in which a call fails, which a caller can tell apart.
var callErrorTests = []test{
	{quick, services, remoteFailuresKeepTheirCodes},
	{quick, services, codecErrorsFailACallPromptly},
	{quick, services | sizeLimit, oversizedRequestOrReplyFailsPromptly},
	{quick, services | noResponders, noRespondersFailsPromptly},
	{quick, services, closeFailsWaitingCalls},
	{quick, services, cancelEndsOnlyItsCall},
	{timed, services, unansweredCallTimesOut},
	{timed, services, deadlineReachesTheResponder},
	{timed, services, expiredRequestIsNotHandedOver},
}

var callErrors = []error{
	chanmq.ErrEncode, chanmq.ErrDecode, chanmq.ErrTooLarge, chanmq.ErrNoResponders, chanmq.ErrReplyLost,
	chanmq.ErrClosed, chanmq.ErrTimeout,
}

// expectCallError checks that err is want and none of the other callErrors, and
// that it is a *RemoteError with this code, or none if the code is empty.
func (e *env) expectCallError(err, want error, code string) {
	e.Helper()
	for _, kind := range callErrors {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			e.Fatalf("got error %v, want %v; they differ on errors.Is(%q)", err, want, kind)
		}
	}
	got := ""
	if remote, ok := errors.AsType[*bind.RemoteError](err); ok {
		got = remote.Code
	}
	if got != code {
		e.Fatalf("error %v has the remote code %q, want %q", err, got, code)
	}
}

func remoteFailuresKeepTheirCodes(e *env) {
	const chosen, plain, panics, fine = 0, 1, 2, 3
	notFound := &bind.RemoteError{Code: "404", Message: " no such\r\norder: 订单 "}
	responder, client := e.service()
	async(func() error {
		return responder.Each(1, func(_ context.Context, req *bind.Request[int, int]) (int, error) {
			switch req.Value {
			case chosen:
				return 0, notFound
			case plain:
				return 0, errJob
			case panics:
				panic("responder blew up")
			}
			return answer(req.Value), nil
		})
	})
	for request, want := range map[int]*bind.RemoteError{
		chosen: notFound,
		plain:  {Code: bind.CodeFailed, Message: errJob.Error()},
		panics: {Code: bind.CodePanic},
	} {
		_, err := client.Call(e.ctx, request)
		e.expectCallError(err, nil, want.Code)
		if remote, _ := errors.AsType[*bind.RemoteError](err); want.Message != "" {
			equal(e, "Message", remote.Message, want.Message)
		}
	}
	e.expectAnswer(client.Go(e.ctx, fine), fine)
}

func codecErrorsFailACallPromptly(e *env) {
	name, c := newName(), e.connect()
	service := bind.Service[float64, float64](name)
	responder := serve(e, e.connect(), service)
	async(func() error {
		return responder.Each(1, func(_ context.Context, req *bind.Request[float64, float64]) (float64, error) {
			return math.Sqrt(req.Value), nil // JSON has no NaN
		})
	})
	client := caller(e, c, service)

	_, err := client.Call(e.ctx, math.NaN())
	e.expectCallError(err, chanmq.ErrEncode, "")
	_, err = caller(e, c, bind.Service[[]int, float64](name)).Call(e.ctx, []int{1})
	e.expectCallError(err, chanmq.ErrDecode, bind.CodeBadRequest)
	_, err = client.Call(e.ctx, -1)
	e.expectCallError(err, chanmq.ErrEncode, bind.CodeBadReply)
	_, err = caller(e, c, bind.Service[float64, []int](name)).Call(e.ctx, 4)
	e.expectCallError(err, chanmq.ErrDecode, "")

	root, err := client.Call(e.ctx, 9)
	e.ok(err)
	equal(e, "the answer afterwards", root, 3)
}

func oversizedRequestOrReplyFailsPromptly(e *env) {
	huge := strings.Repeat("x", e.target.MaxMessage+1)
	service := bind.Service[string, string](newName())
	responder, client := serve(e, e.connect(), service), caller(e, e.connect(), service)
	async(func() error {
		return responder.Each(1, func(_ context.Context, req *bind.Request[string, string]) (string, error) {
			if req.Value == "huge" {
				return huge, nil
			}
			return req.Value, nil
		})
	})
	_, err := client.Call(e.ctx, "huge")
	e.expectCallError(err, chanmq.ErrTooLarge, bind.CodeTooLarge)
	_, err = client.Call(e.ctx, huge)
	e.expectCallError(err, chanmq.ErrTooLarge, "")
	e.eventually("a small call to work", func() bool { // a broker may have hung up on the large one
		got, err := client.Call(e.ctx, "small")
		return err == nil && got == "small"
	})
}

func noRespondersFailsPromptly(e *env) {
	service, c := newService(), e.connect()
	client := caller(e, c, service)
	_, err := client.Call(e.ctx, 0)
	e.expectCallError(err, chanmq.ErrNoResponders, "")

	answerAll(serve(e, c, service))
	e.expectAnswer(client.Go(e.ctx, 1), 1)
}

func closeFailsWaitingCalls(e *env) {
	service, c := newService(), e.connect()
	responder, client := serve(e, e.connect(), service), caller(e, c, service)
	f := client.Go(e.ctx, 0)
	next(e, responder.C)
	start := time.Now()
	_ = c.Close() // it may mention the call
	e.took("Close", start, 0, time.Second)

	_, err := f.Wait(e.ctx)
	e.expectCallError(err, chanmq.ErrClosed, "")
	_, err = client.Call(e.ctx, 1)
	e.expectCallError(err, chanmq.ErrClosed, "")
	closes(e, client.Futures)
}

func cancelEndsOnlyItsCall(e *env) {
	responder, client := e.service()
	ctx, cancel := context.WithCancel(e.ctx)
	result := async(func() error { _, err := client.Call(ctx, 0); return err })
	other := client.Go(e.ctx, 1)
	held := e.hold(responder, 2)
	cancel()
	e.wantErr(next(e, result), context.Canceled)
	answerBackward(held)
	e.expectAnswer(other, 1)
}

func unansweredCallTimesOut(e *env) {
	_, client := e.service(bind.WithTimeout(time.Second))
	start := time.Now()
	f := client.Go(e.ctx, 0)
	closes(e, f.Done()) // with nobody in Wait
	e.took("the time-out", start, time.Second, time.Second)
	_, err := f.Wait(e.ctx)
	e.expectCallError(err, chanmq.ErrTimeout, "")
	e.wantErr(err, context.DeadlineExceeded)
}

func deadlineReachesTheResponder(e *env) {
	const ofClient, ofCall = 3 * ample, ample
	responder, client := e.service(bind.WithTimeout(ofClient))
	expect := func(ctx context.Context, limit time.Duration) context.Context {
		e.Helper()
		start := time.Now()
		async(func() error { _, err := client.Call(ctx, 0); return err })
		got := next(e, responder.C).Context()
		// A relative time-out gains the time in transit.
		deadline, _ := got.Deadline()
		if deadline.Before(start.Add(limit-moment)) || deadline.After(time.Now().Add(limit+moment)) {
			e.Fatalf("the responder's deadline is %v after the call, want %v", deadline.Sub(start), limit)
		}
		return got
	}
	expect(e.ctx, ofClient)
	ctx := expect(e.timeout(ofCall), ofCall)
	closes(e, ctx.Done())
	e.wantErr(ctx.Err(), context.DeadlineExceeded)
}

func expiredRequestIsNotHandedOver(e *env) {
	const fresh, limit = 100, time.Second
	service, c := newService(), e.connect()
	responder := serve(e, e.connect(), service)
	impatient := caller(e, c, service, bind.WithTimeout(limit))
	var last *bind.Future[int]
	for n := range 20 { // some wait in the responder's prefetch, and some at the broker
		last = impatient.Go(e.ctx, n)
	}
	_, err := last.Wait(e.ctx)
	e.wantErr(err, chanmq.ErrTimeout)
	// A relative time-out may begin again at the broker, and once more at the
	// responder, so the wait counts from when the broker has them all.
	e.ok(c.Flush(e.ctx))
	time.Sleep(2*limit + slack)

	f := caller(e, c, service).Go(e.ctx, fresh)
	req := next(e, responder.C)
	equal(e, "the first request handed over", req.Value, fresh)
	req.Reply(answer(fresh))
	e.expectAnswer(f, fresh)
}
