package httpsqs

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/socket"
)

// maxSpare is how many sockets a Client keeps between calls.
const maxSpare = 16

// A Client sends HTTPSQS's own commands, with no envelopes, acks or side queues.
// It is safe for concurrent use, and keeps no goroutine.
//
// A request is never sent twice. When Put or Get fails with a network error, the
// server may or may not have carried it out.
type Client struct {
	cfg     *Config
	sockets socket.Set

	mu     sync.Mutex
	spare  []*link
	closed bool
}

// NewClient checks cfg. It connects when the first command is sent.
func NewClient(cfg Config) (*Client, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	return &Client{cfg: &cfg}, nil
}

// Put adds data to the queue and returns its slot, or [ErrFull]. The data is
// stored exactly; if it holds a NUL, where the server would cut it, it is refused.
func (c *Client) Put(ctx context.Context, queue string, data []byte) (pos int, err error) {
	err = c.do("put", queue, func(l *link, t target) (err error) {
		switch {
		case len(data) > c.cfg.MaxMessageSize:
			return tooLarge(len(data), c.cfg.MaxMessageSize)
		case bytes.IndexByte(data, 0) >= 0:
			return fmt.Errorf("%w: the server cuts data at a NUL; encode it first", adapters.ErrRefused)
		}
		pos, err = l.put(ctx, t, data)
		return err
	})
	return pos, err
}

// Get removes the oldest unread message and returns it with its slot, or
// [ErrEmpty]. If the message is too large, Get still returns the slot, where
// [Client.View] can read it until the ring comes round.
func (c *Client) Get(ctx context.Context, queue string) (data []byte, pos int, err error) {
	err = c.do("get", queue, func(l *link, t target) error {
		outcome := ErrEmpty
		if err := l.get(ctx, t, 1, func(r reply) {
			if pos, outcome = r.pos, l.checkSize(r, r.pos); outcome == nil {
				data = bytes.Clone(r.body)
			}
		}); err != nil {
			return err
		}
		return outcome
	})
	return data, pos, err
}

// View returns what a slot holds, read or unread, and removes nothing. A slot
// that was never written is empty.
func (c *Client) View(ctx context.Context, queue string, pos int) (data []byte, err error) {
	err = c.do("view", queue, func(l *link, t target) error {
		if err := checkRange("the slot", pos, 1); err != nil {
			return err
		}
		_, found, err := l.view(ctx, t, []int{pos})
		if err == nil {
			data = found[0]
		}
		return err
	})
	return data, err
}

// Status describes the queue. One that was never used is empty.
func (c *Client) Status(ctx context.Context, queue string) (st Status, err error) {
	err = c.do("status", queue, func(l *link, t target) (err error) {
		if st, err = l.status(ctx, t); err == nil {
			st.Name = queue
		}
		return err
	})
	return st, err
}

// Reset empties the queue and restores its default capacity of 1,000,000.
func (c *Client) Reset(ctx context.Context, queue string) error {
	return c.do("reset", queue, func(l *link, t target) error {
		l.ask(t, opReset)
		return l.expect(ctx, "HTTPSQS_RESET_OK")
	})
}

// SetMaxQueue sets the queue's capacity, from 10 to 1,000,000,000. The server
// refuses while the ring is wrapped, or if a later slot is in use.
func (c *Client) SetMaxQueue(ctx context.Context, queue string, capacity int) error {
	return c.do("set capacity of", queue, func(l *link, t target) error {
		if err := checkRange("the capacity", capacity, 10); err != nil {
			return err
		}
		l.askNumber(t, opMaxQueue, capacity)
		return l.expect(ctx, "HTTPSQS_MAXQUEUE_OK")
	})
}

// SetSyncTime sets how often the server writes all its queues to disk. The
// interval is rounded down to whole seconds, and must be at least one.
func (c *Client) SetSyncTime(ctx context.Context, interval time.Duration) error {
	seconds := int(min(interval/time.Second, maxSlots+1))
	err := c.borrow(func(l *link) error {
		if seconds < 1 || seconds > maxSlots {
			return fmt.Errorf("%w: the interval is %v, and must be from 1s to %ds; give a time.Duration, such as 5*time.Second",
				adapters.ErrInvalidConfig, interval, maxSlots)
		}
		l.askNumber(c.cfg.target(reserved+"sync"), opSyncTime, seconds) // any name will do
		return l.expect(ctx, "HTTPSQS_SYNCTIME_OK")
	})
	if err != nil {
		return fmt.Errorf("httpsqs: set sync time: %w", err)
	}
	return nil
}

// Close closes every socket. Calls under way, and later ones, fail with
// [net.ErrClosed].
func (c *Client) Close() error {
	c.mu.Lock()
	c.spare, c.closed = nil, true
	c.mu.Unlock()
	c.sockets.Cut()
	return nil
}

func checkRange(what string, n, least int) error {
	if n < least || n > maxSlots {
		return fmt.Errorf("%w: %s is %d, and must be from %d to %d", adapters.ErrInvalidConfig, what, n, least, maxSlots)
	}
	return nil
}

func (c *Client) do(verb, queue string, f func(*link, target) error) error {
	err := checkName(queue, maxName)
	if err == nil {
		err = c.borrow(func(l *link) error { return f(l, c.cfg.target(queue)) })
	}
	if err != nil {
		return fmt.Errorf("httpsqs: %s queue %.256q: %w", verb, queue, err)
	}
	return nil
}

// borrow gives f a link to itself.
func (c *Client) borrow(f func(*link) error) error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return net.ErrClosed
	}
	var l *link
	if last := len(c.spare) - 1; last >= 0 {
		l, c.spare = c.spare[last], c.spare[:last]
	} else {
		l = &link{cfg: c.cfg, sockets: &c.sockets}
	}
	c.mu.Unlock()

	if l.conn != nil && hungUp(l.conn.raw) {
		l.close()
	}
	err := f(l)
	l.trim()

	c.mu.Lock()
	keep := len(c.spare) < maxSpare && !c.closed
	if keep {
		c.spare = append(c.spare, l)
	}
	c.mu.Unlock()
	if !keep {
		l.close()
	}
	return err
}
