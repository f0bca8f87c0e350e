package adaptertest

import (
	"context"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Request-reply, one to many.
var gatherTests = []test{
	{quick, surveys, gatherYieldsEachReplyAndEndsOnTheCount},
	{quick, surveys, gatherEndsOnTheContext},
	{quick, surveys, firstReplyToASurveyWins},
	{quick, surveys | noResponders, gatherSaysWhenNobodyListens},
	{timed, surveys, gatherEndsOnTheGap},
	{timed, surveys, gatherEndsOnTheTimeout},
	{timed, surveys, gatherSaysWhenTheReplyPathIsLost},
}

// A panel is three responders to one survey, and their client.
type panel struct {
	*bind.Requester[int, int]
	conn       *client // the Requester's alone
	responders []*bind.Responder[int, int]
}

func (e *env) panel(opts ...bind.ClientOption) *panel {
	e.Helper()
	survey, shared := bind.Survey[int, int](newName()), e.direct()
	p := &panel{conn: e.connect()}
	for _, c := range []*client{shared, shared, e.direct()} {
		p.responders = append(p.responders, serve(e, c, survey))
	}
	p.Requester = caller(e, p.conn, survey, opts...)
	return p
}

// asked returns each responder's copy of the next request.
func (e *env) asked(p *panel) []*bind.Request[int, int] {
	e.Helper()
	var copies []*bind.Request[int, int]
	for _, r := range p.responders {
		copies = append(copies, next(e, r.C))
	}
	return copies
}

// expectGathered answers the requests in turn, and expects each reply at once.
func (e *env) expectGathered(replies <-chan *bind.Future[int], requests []*bind.Request[int, int]) {
	e.Helper()
	for i, req := range requests {
		req.Reply(answer(i))
		e.expectAnswer(next(e, replies), i)
	}
}

func gatherYieldsEachReplyAndEndsOnTheCount(e *env) {
	p := e.panel(bind.WithTimeout(testLimit))
	replies := p.Gather(e.ctx, 0, bind.WithCount(3), bind.WithHeader("Tenant", "acme"))
	requests := e.asked(p)
	e.expectHeader(requests[0].Header, bind.Header{"Tenant": "acme"})
	requests[0].Fail(errJob) // a failure is a reply, and ends nothing
	_, err := next(e, replies).Wait(e.ctx)
	e.expectCallError(err, nil, bind.CodeFailed)
	e.expectGathered(replies, requests[1:])
	closes(e, replies)

	replies = p.Gather(e.ctx, 1, bind.WithCount(2))
	answerBackward(e.asked(p))
	equal(e, "replies", len(rest(e, replies)), 2)
}

func gatherEndsOnTheContext(e *env) {
	p := e.panel(bind.WithTimeout(testLimit))
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	replies := p.Gather(ctx, 0)
	e.expectGathered(replies, e.asked(p))
	silent(e, replies, moment)
	cancel()
	closes(e, replies)
}

func firstReplyToASurveyWins(e *env) {
	p := e.panel(bind.WithTimeout(testLimit))
	var replies uint64
	for n := range p.responders {
		f := p.Go(e.ctx, n)
		requests := e.asked(p)
		requests[n].Reply(answer(n))
		e.expectAnswer(f, n)

		// The others reply while the next call waits. That is answered only once
		// they have arrived, so by its end they have been dealt with.
		const later = 100
		waiting := p.Go(e.ctx, later)
		unanswered := e.asked(p)
		for _, req := range requests {
			req.Reply(-1)
		}
		replies += uint64(len(requests))
		e.eventually("the late replies", func() bool { return p.conn.Stats().Received >= replies })
		unanswered[n].Reply(answer(later))
		replies++
		e.expectAnswer(waiting, later)
		e.expectAnswer(f, n)
	}
}

func gatherSaysWhenNobodyListens(e *env) {
	replies := caller(e, e.connect(), bind.Survey[int, int](newName())).Gather(e.ctx, 0)
	e.expectGatherToFail(replies, chanmq.ErrNoResponders)
}

func (e *env) expectGatherToFail(replies <-chan *bind.Future[int], want error) {
	e.Helper()
	_, err := next(e, replies).Wait(e.ctx)
	e.expectCallError(err, want, "")
	closes(e, replies)
}

func gatherEndsOnTheGap(e *env) {
	const gap = ample
	p := e.panel()
	replies := p.Gather(e.ctx, 0, bind.WithGap(gap))
	requests := e.asked(p)
	e.expectGathered(replies, requests[:1])
	silent(e, replies, moment)
	start := time.Now() // each reply begins the gap again
	e.expectGathered(replies, requests[1:2])
	closes(e, replies)
	e.took("the gap", start, gap, gap)
}

func gatherEndsOnTheTimeout(e *env) {
	const limit = ample
	p := e.panel(bind.WithTimeout(limit))
	start := time.Now()
	replies := p.Gather(e.ctx, 0)
	e.expectGathered(replies, e.asked(p))
	closes(e, replies)
	e.took("the time-out", start, limit, limit)
}

func gatherSaysWhenTheReplyPathIsLost(e *env) {
	e.isolate()
	p := e.panel()
	replies := p.Gather(e.ctx, 0)
	e.expectGathered(replies, e.asked(p)[:1])
	e.server.Cut()
	e.expectGatherToFail(replies, chanmq.ErrReplyLost)
}
