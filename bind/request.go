package bind

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

const futuresCap = 4096

// A Requester makes requests to one procedure. It is safe for concurrent use, and
// has one reply subscription, and no goroutine or timer for each request.
//
// A call that fails says why, to [errors.Is] and [errors.As]: a [*RemoteError], or
// package chanmq's ErrNoResponders, ErrTimeout, ErrReplyLost, ErrClosed,
// ErrTooLarge, ErrEncode or ErrDecode.
type Requester[Req, Resp any] struct {
	// C is unbuffered. Closing it drains the requester, as soon as a send would not
	// block. Once the requester stops nothing reads it, so if that can happen, select
	// on Done too.
	C chan<- Req

	// Futures yields one call for each send on C, at once and in that order. It
	// holds 4,096, and then C blocks. It is closed once the requester has stopped
	// and every call is resolved.
	Futures <-chan *Call[Req, Resp]

	binding
	composer   composer[Req]
	replies    coder[Resp]
	client     *engine.Client[Req]
	futures    chan *Call[Req, Resp]
	replyOrder bool
	promised   atomic.Int64 // calls that will go on futures when they resolve
}

// A Call is a request that was sent on Requester.C, and its reply to come.
type Call[Req, Resp any] struct {
	Request Req
	*Future[Resp]
}

// Client binds a requester to a procedure. ctx bounds only this call.
func Client[Req, Resp any](ctx context.Context, c *chanmq.Conn, p Procedure[Req, Resp], opts ...ClientOption) (*Requester[Req, Resp], error) {
	set, optErr := apply(opts)
	requests, requestErr := newCoder(p.requests)
	replies, replyErr := newCoder(p.responses)
	traits, err := check(c, p.place, optErr, requestErr, replyErr)
	if err != nil {
		return nil, err
	}
	source := make(chan Req)
	r := &Requester[Req, Resp]{
		C: source, futures: make(chan *Call[Req, Resp], futuresCap), replyOrder: set.replyOrder,
		composer: composer[Req]{coder: requests, place: p.place, traits: traits}, replies: replies,
	}
	r.Futures = r.futures
	r.client, err = engine.Request(ctx, (*engine.Conn)(c), engine.ClientConfig[Req]{
		Address: p.place, Traits: traits, Timeout: set.timeout, MaxInFlight: cmp.Or(set.maxInFlight, defaultCalls),
		Source: source, Begin: r.begin,
		Room:   func() bool { return int(r.promised.Load())+len(r.futures) < futuresCap },
		Finish: func() { close(r.futures) },
	})
	if err != nil {
		return nil, err
	}
	r.life = r.client.Binding
	return r, nil
}

// Call makes a request and returns its first reply. The sooner of ctx's deadline
// and the time-out becomes the deadline of the responder's context.
func (r *Requester[Req, Resp]) Call(ctx context.Context, req Req, opts ...MsgOption) (Resp, error) {
	p := r.ask(ctx, req, opts)
	if _, err := p.future.Wait(ctx); !p.future.resolved.Load() {
		p.call.Cancel(engine.CallError(err))
		<-p.future.Done()
	}
	return p.future.value, p.future.err
}

// Go makes a request without waiting for the reply. ctx bounds the wait for room,
// and its deadline is the call's, but cancelling it later does not end the call.
func (r *Requester[Req, Resp]) Go(ctx context.Context, req Req, opts ...MsgOption) *Future[Resp] {
	return &r.ask(ctx, req, opts).future
}

func (r *Requester[Req, Resp]) ask(ctx context.Context, req Req, opts []MsgOption) *pending[Req, Resp] {
	p := r.newPending()
	d := newDraft(opts)
	defer d.free()
	if err := r.start(ctx, &p.call, req, d); err != nil {
		p.End(err)
	}
	return p
}

func (r *Requester[Req, Resp]) start(ctx context.Context, call *engine.Call, req Req, d *draft) error {
	if err := r.composer.compose(&d.Message, req, &d.options); err != nil {
		return r.client.Refused(err)
	}
	return r.client.Start(ctx, call, &d.Message)
}

// begin deals with a request from C, for whose call there is room on Futures.
func (r *Requester[Req, Resp]) begin(m *adapters.Message, req Req) *engine.Call {
	p := r.newPending()
	p.public = Call[Req, Resp]{Request: req, Future: &p.future}
	err := r.composer.compose(m, req, nil)
	if p.promised = r.replyOrder; p.promised {
		r.promised.Add(1)
	} else {
		r.futures <- &p.public
	}
	if err != nil {
		p.End(r.client.Refused(err))
		return nil
	}
	return &p.call
}

// read decodes a reply, or returns the failure that it reports.
func (r *Requester[Req, Resp]) read(m *adapters.Message, into *Resp) error {
	var err error
	code, coded := m.Header[adapters.HeaderErrorCode]
	if text, failed := m.Header[adapters.HeaderError]; failed || coded {
		err = &RemoteError{Code: cmp.Or(code, CodeFailed), Message: text}
	} else if err = r.replies.decode(m.Body, into); err != nil {
		err = fmt.Errorf("the reply: %w", err)
		r.client.Warn(err)
	}
	if err != nil {
		return fmt.Errorf("chanmq: %s: %w", r.composer.place, err)
	}
	return nil
}

// pending is all that a call for one reply needs, in one allocation.
type pending[Req, Resp any] struct {
	requester *Requester[Req, Resp]
	call      engine.Call
	future    Future[Resp]
	public    Call[Req, Resp]
	promised  bool
}

func (r *Requester[Req, Resp]) newPending() *pending[Req, Resp] {
	p := &pending[Req, Resp]{requester: r}
	p.call.Answerer = p
	return p
}

func (p *pending[Req, Resp]) Answer(m *adapters.Message) error {
	err := p.requester.read(m, &p.future.value)
	p.End(err)
	return err
}

func (p *pending[Req, Resp]) End(err error) {
	p.future.resolve(err)
	if p.promised {
		p.requester.futures <- &p.public
		p.requester.promised.Add(-1)
	}
}
