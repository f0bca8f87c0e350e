package engine

import (
	"context"
	"errors"
	"time"
)

// A liveContext is the part of a delivery's context that is costly, so it is
// made only when someone waits on it. Without one, it is just a reason to end.
type liveContext struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	cause  error
}

// The reasons for which a delivery's context ends.
var (
	endSettled = &liveContext{cause: errors.New("the message was settled")}
	endLost    = &liveContext{cause: errors.New("the connection was lost, so the message is no longer ours")}
	endClosed  = &liveContext{cause: ErrClosed}
	endOverdue = &liveContext{cause: ErrHeldTooLong}
	endExpired = &liveContext{cause: context.DeadlineExceeded}
)

// Settled reports whether a delivery's context ended because it was settled.
func Settled(ctx context.Context) bool { return errors.Is(context.Cause(ctx), endSettled.cause) }

// Context ends when the delivery is no longer the program's. It allocates
// nothing until it is waited on.
func (d *Delivery) Context() context.Context {
	if d.owner == nil {
		return context.Background()
	}
	if d.trace != nil {
		d.owner.values(d)
	}
	return (*deliveryContext)(d)
}

// end ends the context, unless it has ended.
func (d *Delivery) end(why *liveContext) {
	if d.ctx.CompareAndSwap(nil, why) {
		return
	}
	// A context that has a deadline ends by itself, with the right error.
	if live := d.ctx.Load(); live.ctx != nil && why != endExpired {
		live.cancel(why.cause)
	}
}

func (d *Delivery) live() context.Context {
	for {
		old := d.ctx.Load()
		if old != nil && old.ctx != nil {
			return old.ctx
		}
		live := new(liveContext)
		live.ctx, live.cancel = context.WithCancelCause(d.owner.values(d))
		if old != nil && old != endExpired {
			live.cancel(old.cause)
		}
		if deadline, ok := (*deliveryContext)(d).Deadline(); ok {
			var stop context.CancelFunc
			cancel := live.cancel
			live.ctx, stop = context.WithDeadline(live.ctx, deadline)
			live.cancel = func(cause error) { cancel(cause); stop() }
		}
		if d.ctx.CompareAndSwap(old, live) {
			return live.ctx
		}
		live.cancel(nil)
	}
}

type deliveryContext Delivery

func (c *deliveryContext) Deadline() (time.Time, bool) {
	if c.request == nil {
		return time.Time{}, false
	}
	return c.request.deadline, !c.request.deadline.IsZero()
}

func (c *deliveryContext) Done() <-chan struct{} { return (*Delivery)(c).live().Done() }

func (c *deliveryContext) Err() error {
	if c.ctx.Load() == nil && !c.request.expired() {
		return nil
	}
	return (*Delivery)(c).live().Err()
}

func (c *deliveryContext) Value(key any) any {
	d := (*Delivery)(c)
	if d.ctx.Load() == nil {
		return d.owner.values(d).Value(key)
	}
	return d.live().Value(key)
}
