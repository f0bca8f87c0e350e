package httpsqs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/socket"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// heartbeat is the pause between Watch's pings. It is below maxIdle.
const heartbeat = 750 * time.Millisecond

type connector struct {
	cfg        *Config
	unfinished handover
	turns      atomic.Uint64 // see poller
}

func (c *connector) Info() adapters.Info {
	return adapters.Info{System: "httpsqs", Server: c.cfg.Addr}
}

func (c *connector) Check(a adapters.Address) (adapters.Traits, error) {
	switch {
	case a.Kind == adapters.Inbox:
		return adapters.Traits{}, nil
	case a.Kind == adapters.Survey:
		return adapters.Traits{}, fmt.Errorf("%w: HTTPSQS gives each request to one responder; use Service", errors.ErrUnsupported)
	case a.Kind != adapters.Queue && a.Kind != adapters.Service, a.Group != "":
		return adapters.Traits{}, fmt.Errorf("%w: HTTPSQS has no topics or groups; use a Queue for each receiver", errors.ErrUnsupported)
	}
	return adapters.Traits{Acks: true, Stored: true, Delays: a.Kind == adapters.Queue}, checkQueueName(a.Name)
}

func (c *connector) Dial(ctx context.Context, notify func(adapters.Notice)) (adapters.Conn, error) {
	s := &conn{connector: c, listener: notify}
	s.watched = s.newLink()
	if err := s.watched.ping(ctx); err != nil {
		s.sockets.Cut()
		if errors.Is(err, errProtocol) {
			err = fmt.Errorf("%w: %s: %w; check the port", adapters.ErrInvalidConfig, c.cfg.Addr, err)
		}
		return nil, err
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s, nil
}

// A conn has no counterpart at the server. It owns the sockets of its publishers,
// subscriptions and browsers, which have one each, and one more to watch.
type conn struct {
	*connector
	sockets socket.Set
	watched *link
	life    context.Context
	end     context.CancelCauseFunc
	inboxes sync.Map // by name, the wakeup.Signal that says a reply is expected

	mu       sync.Mutex
	listener func(adapters.Notice) // nil after Close
}

func (c *conn) newLink() *link { return &link{cfg: c.cfg, sockets: &c.sockets} }

func (c *conn) notify(n adapters.Notice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listener != nil {
		c.listener(n)
	}
}

// admit refuses what Check does, and anything after Close.
func (c *conn) admit(a adapters.Address) error {
	if _, err := c.Check(a); err != nil {
		return err
	}
	return context.Cause(c.life)
}

func (c *conn) Publisher(_ context.Context, a adapters.Address) (adapters.Publisher, error) {
	if err := c.admit(a); err != nil {
		return nil, err
	}
	return newPublisher(c, a), nil
}

func (c *conn) Subscribe(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	if err := c.admit(a); err != nil {
		return nil, err
	}
	if a.Kind == adapters.Inbox {
		return openInbox(ctx, c, a.Name)
	}
	// Responders must divide the requests, and a caller outlives a lost one.
	return subscribe(ctx, c, a.Name, c.cfg.Shared || a.Kind == adapters.Service)
}

func (c *conn) Browse(ctx context.Context, a adapters.Address) (adapters.Browser, error) {
	if err := c.admit(a); err != nil {
		return nil, err
	}
	return browse(ctx, c, a.Name)
}

func (c *conn) Ping(ctx context.Context) error {
	l := c.newLink()
	defer l.close()
	return l.ping(ctx)
}

func (c *conn) Watch(ctx context.Context) error {
	for {
		if err := c.watched.rest(ctx, min(heartbeat, c.cfg.Timeout/2)); err != nil {
			return err
		}
		if err := c.watched.ping(ctx); err != nil {
			return err
		}
	}
}

func (c *conn) Close(context.Context) error {
	c.mu.Lock()
	c.listener = nil
	c.mu.Unlock()
	c.end(net.ErrClosed)
	c.sockets.Cut()
	return nil
}

// expectReply has an inbox poll as if it had just been active.
func (c *conn) expectReply(inbox string) {
	if wake, ok := c.inboxes.Load(inbox); ok {
		wake.(wakeup.Signal).Raise()
	}
}
