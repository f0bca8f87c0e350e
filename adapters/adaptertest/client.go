package adaptertest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// A client is a connection that remembers what it reported.
type client struct {
	*chanmq.Conn

	mu     sync.Mutex
	events []chanmq.Event
	log    strings.Builder
}

// connect opens a connection through the proxy.
func (e *env) connect(opts ...chanmq.Option) *client {
	e.Helper()
	c, err := e.dial(e.ctx, e.server.URL(), opts...)
	e.ok(err)
	return c
}

// direct opens a connection that cuts and freezes do not touch.
func (e *env) direct() *client {
	e.Helper()
	c, err := e.dial(e.ctx, e.server.DirectURL())
	e.ok(err)
	return c
}

// dial opens a connection that is closed with the test.
func (e *env) dial(ctx context.Context, url string, opts ...chanmq.Option) (*client, error) {
	broker, err := e.target.open(url)
	if err != nil {
		return nil, err
	}
	c := &client{}
	c.Conn, err = chanmq.OpenBroker(ctx, broker, append(opts,
		chanmq.WithLogger(slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		chanmq.WithHooks(chanmq.Hooks{Event: c.record}),
	)...)
	if err != nil {
		return nil, err
	}
	e.Cleanup(func() {
		log := c.logged()
		err := c.Close() // tests leave messages held and values unsent on purpose
		if e.Failed() && strings.Count(log, "\n") > 2 {
			const tail = 3000
			e.Logf("a connection closed with %v and %+v; its log ends:\n%s", err, c.Stats(), log[max(0, len(log)-tail):])
		}
	})
	return c, nil
}

// Write takes the connection's log.
func (c *client) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(p)
}

func (c *client) logged() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

func (c *client) record(event chanmq.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, event)
}

// reported returns the events so far that are of any of these kinds.
func (c *client) reported(kinds ...chanmq.EventKind) []chanmq.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []chanmq.Event
	for _, event := range c.events {
		if slices.Contains(kinds, event.Kind) {
			found = append(found, event)
		}
	}
	return found
}

// event waits for an event of any of these kinds, and returns the first.
func (e *env) event(c *client, kinds ...chanmq.EventKind) chanmq.Event {
	e.Helper()
	e.eventually(fmt.Sprint("an event of kind ", kinds), func() bool { return len(c.reported(kinds...)) > 0 })
	return c.reported(kinds...)[0]
}

func recv[T any](e *env, c *client, address bind.Address[T], opts ...bind.RecvOption) *bind.Receiver[T] {
	e.Helper()
	r, err := bind.Recv(e.ctx, c.Conn, address, opts...)
	e.ok(err)
	return r
}

func send[T any](e *env, c *client, address bind.Address[T]) *bind.Sender[T] {
	e.Helper()
	s, err := bind.Send(e.ctx, c.Conn, address)
	e.ok(err)
	return s
}

// ends binds a receiver and then a sender, on one new connection.
func ends[T any](e *env, address bind.Address[T], opts ...bind.RecvOption) (*client, *bind.Receiver[T], *bind.Sender[T]) {
	e.Helper()
	c := e.connect()
	r := recv(e, c, address, opts...)
	return c, r, send(e, c, address)
}

func serve[Req, Resp any](e *env, c *client, p bind.Procedure[Req, Resp]) *bind.Responder[Req, Resp] {
	e.Helper()
	r, err := bind.Serve(e.ctx, c.Conn, p)
	e.ok(err)
	return r
}

func caller[Req, Resp any](e *env, c *client, p bind.Procedure[Req, Resp], opts ...bind.ClientOption) *bind.Requester[Req, Resp] {
	e.Helper()
	r, err := bind.Client(e.ctx, c.Conn, p, opts...)
	e.ok(err)
	return r
}
