package natsmq

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// A feed is a nats.go subscription that reports its end and can be joined.
type feed struct {
	sub      *nats.Subscription
	ended    chan struct{} // after the last callback
	unwatch  func()
	accepted atomic.Bool
	draining atomic.Bool
}

// listen subscribes, and returns once the server has agreed. Neither callback
// may wait for the user. end is called with nil after drain or close, and
// otherwise with the cause; it may be called more than once.
func (c *conn) listen(ctx context.Context, subject, queue string, handle nats.MsgHandler, end func(error)) (*feed, error) {
	f := &feed{ended: make(chan struct{})}
	refused := make(chan error, 1)
	f.unwatch = c.denials.watch(func(d denial) bool {
		ours := d.subject == subject && (d.queue == queue || d.revoked) || d.subject == "" && !f.accepted.Load()
		if d.publish || !ours {
			return false
		}
		select {
		case refused <- d.err:
		default:
		}
		end(d.err)
		return true
	})
	sub, err := c.nc.QueueSubscribe(subject, queue, handle)
	if err == nil {
		sub.SetClosedHandler(func(string) {
			var cause error
			if c.nc.IsClosed() {
				cause = c.lost()
			}
			end(cause)
			close(f.ended)
		})
		// The owner bounds what it keeps. This also fails if the subscription
		// closed before it had the handler.
		err = sub.SetPendingLimits(-1, -1)
	}
	if err != nil {
		f.unwatch()
		if errors.Is(err, nats.ErrBadSubject) || errors.Is(err, nats.ErrBadQueueName) {
			return nil, fmt.Errorf("%w: %w", adapters.ErrInvalidName, err)
		}
		return nil, c.lost()
	}
	f.sub = sub
	if err = c.Ping(ctx); err == nil && len(refused) > 0 {
		err = <-refused
	}
	if err != nil {
		f.close()
		return nil, err
	}
	f.accepted.Store(true)
	return f, nil
}

// drain unsubscribes, and ends the feed after what the server had already sent.
func (f *feed) drain() {
	if !f.draining.Swap(true) {
		_ = f.sub.Drain() // fails only if the feed has ended, which end reports
	}
}

// close ends the feed now and waits for its callbacks.
func (f *feed) close() {
	f.unwatch()
	_ = f.sub.Unsubscribe() // as in drain
	<-f.ended
}

// join waits for the goroutine that nats.go starts for a drain, which gives no
// signal. It lasts until its ping is answered or the connection closes.
func (f *feed) join(ctx context.Context) {
	for f.sub.IsDraining() && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}
