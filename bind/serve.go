package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/internal/engine"
)

// A Responder yields the requests to one procedure. A request that cannot be
// decoded is failed for you, and one that has expired is not yielded.
type Responder[Req, Resp any] struct {
	// C may be read from many goroutines. It is closed when intake stops, and
	// then Err says why.
	C <-chan *Request[Req, Resp]

	binding
	inbox *engine.Inbox[*Request[Req, Resp]]
}

// A Request must be answered, by Reply or Fail. The first of those calls wins,
// from any goroutine, and neither waits for the broker.
type Request[Req, Resp any] struct {
	Value  Req
	Name   string
	Header Header // nil if there are none

	slot
	replies *coder[Resp]
}

// Serve binds a responder to a procedure. Requests made after it returns reach it,
// or a responder that shares the service. ctx is as for [Recv].
func Serve[Req, Resp any](ctx context.Context, c *chanmq.Conn, p Procedure[Req, Resp], opts ...ServeOption) (*Responder[Req, Resp], error) {
	set, optErr := apply(opts)
	requests, requestErr := newCoder(p.requests)
	replies, replyErr := newCoder(p.responses)
	traits, err := check(c, p.place, optErr, requestErr, replyErr)
	if err != nil {
		return nil, err
	}
	if err := set.fit(traits); err != nil {
		return nil, engine.BindError(p.place, err)
	}
	inbox, err := engine.Receive(ctx, (*engine.Conn)(c), engine.InboxConfig[*Request[Req, Resp]]{
		Address: p.place, Traits: traits, MaxInFlight: set.maxInFlight, MaxHold: set.maxHold,
		Decode: func(p *engine.Parcel, header map[string]string) (*Request[Req, Resp], error) {
			r := new(Request[Req, Resp])
			r.Name, r.Header, r.replies = p.Name, header, &replies
			return r, requests.decode(p.Body, &r.Value)
		},
	})
	if err != nil {
		return nil, err
	}
	return &Responder[Req, Resp]{C: inbox.C(), binding: binding{inbox.Binding}, inbox: inbox}, nil
}

// Each answers requests with f, on the given number of goroutines. It returns Err
// once C has closed and every handler has finished.
//
// An error fails the request. A panic is logged with its stack, and fails it with
// [CodePanic]. If f answers the request itself, that stands.
func (r *Responder[Req, Resp]) Each(workers int, f func(context.Context, *Request[Req, Resp]) (Resp, error)) error {
	if err := spread(workers, func() {
		for req := range r.C {
			r.handle(req, f)
		}
	}); err != nil {
		return err
	}
	return r.Err()
}

func (r *Responder[Req, Resp]) handle(req *Request[Req, Resp], f func(context.Context, *Request[Req, Resp]) (Resp, error)) {
	defer func() {
		if p := recover(); p != nil {
			r.inbox.Warn(req.state(), withStack(panicError(p)))
			req.Fail(&RemoteError{Code: CodePanic, Message: "the handler panicked; see the responder's log"})
		}
	}()
	var resp Resp
	ctx := req.Context()
	err := ctx.Err()
	if err == nil {
		resp, err = f(ctx, req)
	}
	if err != nil {
		req.Fail(err)
	} else {
		req.Reply(resp)
	}
}

// String shows the exported fields.
func (r *Request[Req, Resp]) String() string {
	return fmt.Sprintf("{Value:%+v Name:%s Header:%v}", r.Value, r.Name, r.Header)
}

func (r *Request[Req, Resp]) state() *engine.Delivery { return engine.DeliveryOf(&r.slot) }

// Context has the caller's deadline, and ends too when the request is answered or
// no longer ours. It has the values of the context given to [Serve].
func (r *Request[Req, Resp]) Context() context.Context { return r.state().Context() }

// Reply answers the request. If resp cannot be encoded or is too large, the caller
// gets a [*RemoteError] that says so.
func (r *Request[Req, Resp]) Reply(resp Resp) {
	if !r.state().Claim() {
		return
	}
	d := newDraft(nil)
	defer d.free()
	var err error
	if d.Body, err = r.replies.encode(d.Body, resp); err != nil {
		r.state().Unsent(err)
		r.state().Refuse(CodeBadReply, "the reply: "+err.Error(), err)
		return
	}
	d.ContentType = r.replies.contentType
	r.state().Reply(&d.Message)
}

// Fail gives the caller a [*RemoteError] with err's text. To choose its code, give
// a *RemoteError, wrapped or not; otherwise the code is [CodeFailed].
func (r *Request[Req, Resp]) Fail(err error) {
	if !r.state().Claim() {
		return
	}
	if err == nil {
		err = errors.New("no cause was given")
	}
	remote, ok := errors.AsType[*RemoteError](err)
	if !ok {
		remote = &RemoteError{Message: err.Error()}
	}
	r.state().Refuse(cmp.Or(remote.Code, CodeFailed), remote.Message, err)
}
