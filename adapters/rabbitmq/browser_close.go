package rabbitmq

import (
	"context"
	"maps"
	"slices"
	"time"
)

// maxReturnWait bounds the wait for a walk's messages to show in their queue
// again, which they never do if a consumer takes them first.
const maxReturnWait = 2 * time.Second

func (b *browser) Close(ctx context.Context) error {
	b.ahead = nil // they are among the held
	if b.acked > commitDepth {
		// A get is answered only once the commands before it are committed. That
		// lets out the acks that the channel kept back, which the second waits for.
		for range 2 {
			_ = b.takeAhead(ctx) // closing the channel reports a failure
		}
	}
	b.handBack(ctx)
	if err := b.ch.close(ctx); !isMissing(err) {
		return err
	}
	return nil
}

// handBack requeues what is held, a few at a time and waiting for each few,
// because a quorum queue does it in the background and mixes up more. If it
// fails, closing the channel requeues the rest.
func (b *browser) handBack(ctx context.Context) {
	expected, _, err := b.ready(ctx)
	for tags := range slices.Chunk(slices.Sorted(maps.Keys(b.held)), commitDepth) {
		var nacks []byte
		for _, tag := range tags {
			nacks = b.ch.lane.AppendSettle(nacks, tag, false, true)
		}
		if err != nil || b.ch.lane.Send(nacks) != nil {
			return
		}
		expected, err = b.awaitReady(ctx, expected+len(tags))
	}
}

// awaitReady waits until the queue has at least n messages ready.
func (b *browser) awaitReady(ctx context.Context, n int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, maxReturnWait)
	defer cancel()
	for {
		if ready, _, err := b.ready(ctx); err != nil || ready >= n {
			return ready, err
		}
		time.Sleep(time.Millisecond)
	}
}
