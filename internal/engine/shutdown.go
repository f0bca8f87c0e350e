package engine

import (
	"context"
	"fmt"
	"time"
)

// A stage is a step of shutdown. Every binding finishes one before any begins
// the next, so a handler can still call and send, and a send can still be acked.
type stage int

const (
	running stage = iota
	stopIntake
	awaitHeld
	awaitReplies
	finishSends
	finishAcks
	closed
)

// CloseTimeout is how long Close may take, force included.
const CloseTimeout = 10 * time.Second

// Drain shuts connections down together.
func Drain(ctx context.Context, conns ...*Conn) error { return shutdown(ctx, conns, nil) }

// Close is Drain without waiting for held messages or replies.
func (c *Conn) Close() error { return Drain(expired(), c) }

func expired() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// shutdown takes whole connections, or one binding, through the stages.
func shutdown(ctx context.Context, conns []*Conn, one *Binding) error {
	stages := []stage{stopIntake, awaitHeld, awaitReplies, finishSends, finishAcks}
	if ctx.Err() != nil {
		stages = []stage{stopIntake, finishSends, finishAcks}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), CloseTimeout-2*stuckAfter)
		defer cancel()
	}

	// A binding leaves its Conn when it ends, but its error is still wanted.
	var bindings []*Binding
	seen := map[*Binding]bool{}
	if one != nil {
		bindings = append(bindings, one)
	}
	for _, s := range stages {
		for _, c := range conns {
			c.reach(s)
			for _, b := range c.snapshot() {
				if !seen[b] {
					seen[b] = true
					bindings = append(bindings, b)
				}
			}
		}
		if ctx.Err() == nil {
			runStage(ctx, s, bindings)
		}
	}

	var errs []error
	for _, b := range bindings {
		if !b.ended() {
			cause := fmt.Errorf("%w by force: %w", ErrClosed, ctx.Err())
			errs = append(errs[:0], fmt.Errorf("chanmq: %w", cause))
			b.abort(cause)
		}
	}
	for _, c := range conns {
		c.release(ctx)
	}
	forced := len(errs) > 0
	for _, b := range bindings {
		if <-b.done; !forced || !b.empty {
			errs = append(errs, b.Err())
		}
		errs = append(errs, b.role.owed())
	}
	return join(errs...)
}

func runStage(ctx context.Context, s stage, bindings []*Binding) {
	waits := make([]<-chan struct{}, len(bindings))
	for i, b := range bindings {
		waits[i] = b.role.advance(s)
		if s == finishAcks {
			waits[i] = b.done
		}
	}
	for i, wait := range waits {
		if wait == nil {
			continue
		}
		select {
		case <-wait:
		case <-bindings[i].done:
		case <-ctx.Done():
			return
		}
	}
}
