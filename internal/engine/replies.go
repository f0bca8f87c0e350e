package engine

import (
	"context"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/window"
)

// replyWindow is how many replies may be on their way, where a broker asks.
const replyWindow = 4096

// serve runs one session. Requests and replies share a connection, since NATS
// reports a lack of responders only to the one that asked.
func (cl *Client[T]) serve(ctx context.Context, conn adapters.Conn) error {
	inbox := newName()
	replies := adapters.Address{Kind: adapters.Inbox, Name: inbox}
	traits, err := cl.conn.Check(replies)
	if err != nil {
		return err
	}
	sub, err := conn.Subscribe(ctx, replies)
	if err != nil {
		return err
	}
	defer func() { _ = sub.Close(ctx) }() // no reply is awaited any more
	if traits.Acks {
		if err := sub.SetWindow(ctx, Limit(replyWindow, traits.MaxWindow)); err != nil {
			return err
		}
	}

	var graceEnd time.Duration
	if cl.interrupted {
		graceEnd = cl.conn.now() + graceTime
	}
	cl.out.stamp = func(b *window.Batch[entry[struct{}]]) {
		now := cl.conn.now()
		if stamp(b, inbox, now); now < graceEnd {
			cl.table.keepSpares(b, now, graceEnd)
		}
	}
	working, cancel := context.WithCancelCause(ctx)
	var reader sync.WaitGroup
	reader.Go(func() { cancel(cl.read(working, sub, traits.Acks)) })
	if err = cl.out.serve(working, conn); err != nil && working.Err() != nil {
		err = context.Cause(working)
	}
	cancel(nil)
	reader.Wait()
	if err != nil && cl.ctx.Err() == nil && !adapters.Permanent(err) {
		if ctx.Err() != nil {
			cl.table.failWritten(errLost)
		} else {
			cl.table.failWritten(err)
		}
	}
	return err
}

func (cl *Client[T]) read(ctx context.Context, sub adapters.Subscription, ack bool) error {
	buf := make([]adapters.Message, minFetch)
	var acks []adapters.Outcome
	for {
		n, err := sub.Receive(ctx, buf)
		if err != nil {
			return err
		}
		cl.conn.report.received.Add(uint64(n))
		now := cl.conn.now()
		for i := range n {
			cl.table.answer(&buf[i], now)
			if ack {
				acks = append(acks, adapters.Outcome{Token: buf[i].Token, Op: adapters.Ack})
			}
		}
		if len(acks) > 0 {
			if err := sub.Settle(ctx, acks); err != nil {
				return err
			}
		}
		acks, buf = acks[:0], refit(buf, n)
	}
}
