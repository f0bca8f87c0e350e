package natsmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

var errLost = errors.New("the connection to NATS is closed")

// A conn is one nats.Conn that never reconnects.
type conn struct {
	*connector
	nc          *nats.Conn
	link        link
	notify      func(adapters.Notice)
	inboxPrefix string // ends with a dot
	maxPayload  int
	denials     denials
	downlink    downlink
	inboxes     sync.Map      // an Inbox's name to its *coreSubscription
	closed      chan struct{} // after nats.go's last callback
	watching    sync.WaitGroup
}

func (c *conn) Publisher(ctx context.Context, a adapters.Address) (adapters.Publisher, error) {
	if _, err := c.Check(a); err != nil {
		return nil, err
	}
	if c.streamed(a) {
		return c.newStreamPublisher(ctx, a)
	}
	return c.newCorePublisher(a)
}

func (c *conn) Subscribe(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	if _, err := c.Check(a); err != nil {
		return nil, err
	}
	if c.streamed(a) {
		return c.newPullSubscription(ctx, a)
	}
	return c.newCoreSubscription(ctx, a)
}

// Ping returns once the server has read all that was written before it, and the
// denials that this drew have reached their watchers.
func (c *conn) Ping(ctx context.Context) error {
	if err := c.nc.FlushWithContext(endless{ctx}); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return c.lost()
	}
	select {
	case <-c.denials.caughtUp(c.nc):
		return nil
	case <-c.closed:
		return c.lost()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// endless satisfies nats.go, which refuses to flush without a deadline. The
// link's watch bounds the wait.
type endless struct{ context.Context }

func (endless) Deadline() (time.Time, bool) { return time.Time{}, true }

func (c *conn) Watch(ctx context.Context) error {
	select {
	case <-c.closed:
		return c.lost()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lost says why the connection ended. It keeps only the cause's text: a socket's
// io.EOF is not the end of a subscription, and the next dial decides what lasts.
func (c *conn) lost() error {
	if c.link.silent.Load() {
		return fmt.Errorf("%w: the server was silent for three heartbeats", errLost)
	}
	if err := c.nc.LastError(); err != nil && !errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w: %s", errLost, err.Error())
	}
	return errLost
}

func (c *conn) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, c.link.sockets.Cut)()
	c.nc.Close()
	<-c.closed
	c.link.sockets.Cut()
	c.watching.Wait()
	return nil
}

// newInbox returns a subject that nobody else uses.
func (c *conn) newInbox() string { return c.inboxPrefix + rand.Text()[:16] }

func (c *conn) warn(name, format string, args ...any) {
	c.notify(adapters.Notice{Kind: adapters.Warning, Name: name, Err: fmt.Errorf(format, args...)})
}

// asyncError reports what no caller is waiting to hear.
func (c *conn) asyncError(err error) {
	d, ok := parseDenial(err)
	switch {
	case ok && !c.denials.offer(d):
		c.warn(d.subject, "%w", d.err)
	case errors.Is(err, nats.ErrBadHeaderMsg):
		c.warn("", "a message arrived with unreadable headers, and is delivered without them: %w", err)
	}
	c.denials.handled(err)
}
