// Package engine runs the goroutines between typed channels and an adapter:
// sending, receiving, settling, calling, recovery and shutdown. It never asks
// which broker it has. docs/architecture.md has the map.
//
// No mutex here is held across I/O or the user's code, and whoever starts a
// goroutine joins it.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/pool"
)

// Config holds the options of a Conn.
type Config struct {
	Logger      *slog.Logger
	Connections int
	DialRetry   bool
	Hooks       Hooks
}

// A Conn is a broker's connections and the bindings that use them.
type Conn struct {
	connector adapters.Connector
	info      adapters.Info
	hooks     Hooks
	report    *reporter
	epoch     time.Time

	// A broker that pushes back stops reading a connection, so acks, which
	// would relieve it, travel on another.
	sending, receiving *pool.Pool[adapters.Conn]

	opened atomic.Bool

	mu       sync.Mutex
	stage    stage
	bindings map[*Binding]struct{}
}

// Open connects to a broker.
func Open(ctx context.Context, broker adapters.Broker, cfg Config) (*Conn, error) {
	connector, err := broker.Connector()
	if err != nil {
		return nil, fmt.Errorf("chanmq: open: %w", err)
	}
	c := &Conn{
		connector: connector, info: connector.Info(), hooks: cfg.Hooks, epoch: time.Now(),
		bindings: map[*Binding]struct{}{},
	}
	if c.sending, err = c.newPool(cfg); err != nil {
		return nil, err
	}
	if c.receiving, err = c.newPool(cfg); err != nil {
		return nil, err
	}
	c.report = newReporter(cfg.Logger.With("system", c.info.System, "server", c.info.Server), cfg.Hooks.Event)

	get := c.sending.TryGet
	if cfg.DialRetry {
		get = c.sending.Get
	}
	h, err := get(ctx)
	if err != nil {
		c.release(ctx)
		return nil, fmt.Errorf("chanmq: open %s at %s: %w", c.info.System, c.info.Server, err)
	}
	c.sending.Put(h)
	c.opened.Store(true)
	return c, nil
}

func (c *Conn) newPool(cfg Config) (*pool.Pool[adapters.Conn], error) {
	var down atomic.Bool // an outage has been reported, and its end has not
	return pool.New(pool.Config[adapters.Conn]{
		Size:      cfg.Connections,
		Permanent: adapters.Permanent,
		Dial: func(ctx context.Context) (adapters.Conn, error) {
			conn, err := c.connector.Dial(ctx, c.notice)
			switch {
			case err == nil:
				c.report.emit(Event{Kind: Connected, Routine: !down.Swap(false)})
			case (c.opened.Load() || cfg.DialRetry) && c.reached() < closed && !down.Swap(true):
				c.report.emit(Event{Kind: Warning, Err: fmt.Errorf("cannot connect: %w", err)})
			}
			return conn, err
		},
		Watch: func(ctx context.Context, conn adapters.Conn) error {
			err := conn.Watch(ctx)
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if c.reached() < closed {
				down.Store(true)
				c.report.emit(Event{Kind: Disconnected, Err: err})
			}
			return err
		},
		Close: func(ctx context.Context, conn adapters.Conn) error { return conn.Close(ctx) },
	})
}

func (c *Conn) notice(n adapters.Notice) {
	kind := map[adapters.NoticeKind]EventKind{
		adapters.Blocked: Blocked, adapters.Unblocked: Unblocked, adapters.Dropped: Dropped, adapters.Warning: Warning,
	}[n.Kind]
	c.report.emit(Event{Kind: kind, Name: n.Name, Count: n.Count, Err: n.Err})
}

// now reads the monotonic clock.
func (c *Conn) now() time.Duration { return time.Since(c.epoch) }

// Check says how the broker treats an address.
func (c *Conn) Check(a adapters.Address) (adapters.Traits, error) { return c.connector.Check(a) }

// Ping makes a round trip, without waiting out an outage.
func (c *Conn) Ping(ctx context.Context) error {
	if c.reached() == closed {
		return fmt.Errorf("chanmq: ping: %w", ErrClosed)
	}
	h, err := c.sending.TryGet(ctx)
	if err == nil {
		err = during(ctx, h, func(ctx context.Context, conn adapters.Conn) error { return conn.Ping(ctx) })
		c.sending.Put(h)
	}
	if err != nil {
		return fmt.Errorf("chanmq: ping %s at %s: %w", c.info.System, c.info.Server, err)
	}
	return nil
}

// Flush flushes every binding.
func (c *Conn) Flush(ctx context.Context) error {
	var errs []error
	if c.reached() == closed {
		errs = append(errs, fmt.Errorf("chanmq: flush: %w", ErrClosed))
	}
	for _, b := range c.snapshot() {
		errs = append(errs, b.role.flush(ctx))
	}
	return join(errs...)
}

// Listen calls offer with each event, and then end, once ctx or the Conn ends.
// offer must not block, and reports whether it took the event.
func (c *Conn) Listen(ctx context.Context, offer func(Event) bool, end func()) {
	c.report.listen(ctx, offer, end)
}

// Stats returns the counters.
func (c *Conn) Stats() Stats {
	s := c.report.stats()
	s.Connections = c.sending.Avail() + c.receiving.Avail()
	for _, b := range c.snapshot() {
		if !b.ended() {
			s.Bindings++
		}
	}
	return s
}

// admit adds a binding, unless shutdown has reached the stage that stops its kind.
func (c *Conn) admit(b *Binding, until stage) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage >= until {
		return false
	}
	c.bindings[b] = struct{}{}
	return true
}

func (c *Conn) forget(b *Binding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.bindings, b)
}

func (c *Conn) snapshot() []*Binding {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.bindings))
}

func (c *Conn) reached() stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stage
}

func (c *Conn) reach(s stage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stage = max(c.stage, s)
}

// release closes the sockets, by force once ctx ends. Every binding has said by
// now what it could not finish, so an impolite goodbye is no error.
func (c *Conn) release(ctx context.Context) {
	c.reach(closed)
	var wg sync.WaitGroup
	wg.Go(func() { _ = c.sending.Shutdown(ctx) })
	_ = c.receiving.Shutdown(ctx)
	wg.Wait()
	for _, b := range c.snapshot() {
		<-b.done
	}
	c.report.close()
}
