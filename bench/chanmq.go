package main

import (
	"log/slog"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/httpsqs"
	_ "github.com/chanmq/chanmq/adapters/memmq"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/nsqmq"
	_ "github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
	"github.com/chanmq/chanmq/bind"
)

// ours says which of chanmq's interfaces to use. With only the system set, it
// is the job: Sender.C and a range loop.
type ours[T any] struct {
	system  *system
	senders int
	send    func(c *ourClient[T], queue string) outlet[T]
	recv    func(c *ourClient[T], queue string) bind.Binding
	prepare func(c *ourClient[T], queue string)
}

// An ourClient sends on one Conn and receives on another.
type ourClient[T any] struct {
	shape[T]
	t       *trial.T
	system  *system
	out, in *chanmq.Conn
}

// connect opens a Conn with the defaults, but for where its log goes.
func connect(t *trial.T) *chanmq.Conn {
	conn, err := chanmq.Open(t.Context(), t.URL, chanmq.WithLogger(slog.New(slog.NewTextHandler(t.Log, nil))))
	t.Must(err)
	t.Cleanup(conn.Close)
	return conn
}

func (o ours[T]) open(t *trial.T, s shape[T]) ends[T] {
	c := &ourClient[T]{s, t, o.system, connect(t), connect(t)}
	if o.send == nil {
		o.send = (*ourClient[T]).sendOnC
	}
	if o.recv == nil {
		o.recv = (*ourClient[T]).rangeOverC
	}
	e := ends[T]{
		senders: o.senders,
		send:    func(queue string) outlet[T] { return o.send(c, queue) },
		recv: func(queue string) func() {
			b := o.recv(c, queue)
			return func() { t.Must(b.Close()) }
		},
	}
	if o.prepare != nil {
		e.prepare = func(queue string) { o.prepare(c, queue) }
	}
	return e
}

func (c *ourClient[T]) address(queue string) bind.Address[T] {
	a := bind.Topic[T](queue)
	if c.system.stores() {
		a = bind.Queue[T](queue)
	}
	if c.codec != nil {
		a = a.Codec(c.codec)
	}
	return a
}

func (c *ourClient[T]) sender(conn *chanmq.Conn, queue string) *bind.Sender[T] {
	s, err := bind.Send(c.t.Context(), conn, c.address(queue))
	c.t.Must(err)
	return s
}

func (c *ourClient[T]) outlet(s *bind.Sender[T], put func(T)) outlet[T] {
	return outlet[T]{put: put, flush: func() { c.t.Must(s.Flush(c.t.Context())) }, close: func() { c.t.Must(s.Close()) }}
}

func (c *ourClient[T]) sendOnC(queue string) outlet[T] {
	s := c.sender(c.out, queue)
	return c.outlet(s, func(v T) { s.C <- v })
}

func (c *ourClient[T]) publish(queue string) outlet[T] {
	s, ctx := c.sender(c.out, queue), c.t.Context()
	return c.outlet(s, func(v T) { c.t.Must(s.Publish(ctx, v)) })
}

// sendWithGo drops the futures: a value that was not sent is missed on arrival.
func (c *ourClient[T]) sendWithGo(queue string) outlet[T] {
	s, ctx := c.sender(c.out, queue), c.t.Context()
	var options []bind.MsgOption
	if c.headers {
		options = append(options, bind.WithHeader(hand.TraceKey, header.Trace), bind.WithHeader(hand.TenantKey, header.Tenant))
	}
	return c.outlet(s, func(v T) { s.Go(ctx, v, options...) })
}

// ownBuffer is the capacity of the channel that SendChan is given.
const ownBuffer = 256

func (c *ourClient[T]) sendChan(queue string) outlet[T] {
	values := make(chan T, ownBuffer)
	b, err := bind.SendChan(c.t.Context(), c.out, c.address(queue), values)
	c.t.Must(err)
	return outlet[T]{put: func(v T) { values <- v }, flush: func() {
		close(values)
		<-b.Done()
		c.t.Must(b.Err())
	}}
}
