package adaptertest

import (
	"context"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Promises 8 and 9: who closes a channel, and what the end of a context means.
var contextTests = []test{
	{quick, always, cancelStopsIntakeButNotHeldMessages},
	{timed, always, deadlineEndsAReceiverAndSaysSo},
	{quick, services, cancelStopsAResponderButNotHeldRequests},
	{quick, always, senderOutlivesItsContext},
	{quick, always, closeEndsEveryChannelAndCall},
}

func cancelStopsIntakeButNotHeldMessages(e *env) {
	address, c := e.work(), e.connect()
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	r, err := bind.Recv(ctx, c.Conn, address)
	e.ok(err)
	e.fill(address, 0, 1)
	m := e.take(r, 0)

	cancel()
	closes(e, r.C)
	e.ok(r.Err())
	silent(e, r.Done(), moment)
	e.ok(m.Context().Err())
	m.Ack()
	closes(e, r.Done())
	e.ok(r.Err())
	e.eventually("the binding to free itself", func() bool { return c.Stats().Bindings == 0 })
	if e.has(queues) {
		e.expectEmpty(address)
	}
}

func deadlineEndsAReceiverAndSaysSo(e *env) {
	address, c := e.work(), e.connect()
	e.ok(recv(e, c, address).Close()) // so that the next bind has little to do
	r, err := bind.Recv(e.timeout(ample), c.Conn, address)
	e.ok(err)
	closes(e, r.C)
	e.wantErr(r.Err(), context.DeadlineExceeded)
	closes(e, r.Done())
}

func cancelStopsAResponderButNotHeldRequests(e *env) {
	service, c := newService(), e.connect()
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	responder, err := bind.Serve(ctx, c.Conn, service)
	e.ok(err)
	f := caller(e, e.connect(), service).Go(e.ctx, 1)
	req := next(e, responder.C)

	cancel()
	closes(e, responder.C)
	e.ok(req.Context().Err())
	req.Reply(answer(req.Value))
	e.expectAnswer(f, 1)
	closes(e, responder.Done())
	e.ok(responder.Err())
}

func senderOutlivesItsContext(e *env) {
	address, c := e.work(), e.connect()
	r := recv(e, c, address)
	ctx, cancel := context.WithCancel(e.ctx)
	s, err := bind.Send(ctx, c.Conn, address)
	cancel()
	e.ok(err)
	silent(e, s.Done(), moment)
	e.sendRange(s, 0, 10)
	e.expectInOrder(r, 0, 10)
}

func closeEndsEveryChannelAndCall(e *env) {
	address := e.work()
	c, r, s := ends(e, address)
	events := c.Events(e.ctx)
	e.ok(c.Close())
	e.ok(c.Close())

	closes(e, r.C)
	closes(e, r.Done())
	closes(e, s.Done())
	rest(e, events)
	e.wantErr(s.Publish(e.ctx, 0), chanmq.ErrClosed)
	e.wantErr(c.Ping(e.ctx), chanmq.ErrClosed)
	for _, err := range bindBoth(e, c, address) {
		e.wantErr(err, chanmq.ErrClosed)
	}
	select {
	case s.C <- 0:
		e.Error("a closed sender took a value")
	default:
	}
}
