package rabbitmq

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// A conn is one AMQP connection. Each publisher, subscription and browser has a
// channel of its own on it, so a refusal costs only that one.
type conn struct {
	cfg    *settings
	link   *wire.Conn
	client *amqp.Connection
	notify func(adapters.Notice)

	blocked atomic.Bool // the broker has stopped reading

	mu      sync.Mutex
	closed  bool
	workers sync.WaitGroup
}

func newConn(cfg *settings, link *wire.Conn, client *amqp.Connection, notify func(adapters.Notice)) *conn {
	c := &conn{cfg: cfg, link: link, client: client, notify: notify}
	alarms := client.NotifyBlocked(make(chan amqp.Blocking, 1))
	c.spawn(func() {
		for alarm := range alarms {
			c.blocked.Store(alarm.Active)
			if alarm.Active {
				notify(adapters.Notice{Kind: adapters.Blocked, Err: fmt.Errorf("RabbitMQ has an alarm: %s", alarm.Reason)})
			} else {
				notify(adapters.Notice{Kind: adapters.Unblocked})
			}
		}
	})
	return c
}

// spawn runs f on a goroutine that Close waits for. The library's calls take no
// context, so this is how a caller gets away from one. After Close they fail at
// once, and f runs in place.
func (c *conn) spawn(f func()) {
	c.mu.Lock()
	closed := c.closed
	if !closed {
		c.workers.Go(f)
	}
	c.mu.Unlock()
	if closed {
		f()
	}
}

// Ping opens and closes a channel, as AMQP has no cheaper round trip that
// depends on no binding.
func (c *conn) Ping(ctx context.Context) error {
	return c.withChannel(ctx, func(*channel) error { return nil })
}

func (c *conn) Watch(ctx context.Context) error {
	select {
	case <-c.link.Done():
		return fmt.Errorf("lost the connection to RabbitMQ: %w", c.link.Err())
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *conn) Close(ctx context.Context) error {
	cut := func() { _ = c.link.Close() }
	if c.blocked.Load() {
		cut() // a goodbye would not be read
	}
	defer context.AfterFunc(ctx, cut)()
	_ = c.client.Close() // it ends the connection whether or not the broker answers
	cut()

	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.workers.Wait()
	return nil
}
