package bind

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"sync"

	"github.com/chanmq/chanmq/adapters"
)

// Pipe is like [Receiver.Each], but sends what f returns to out, which may be on
// another broker, and acks each message once its result is confirmed. If f settles
// the message itself, nothing is sent. With one worker, order is kept.
//
// A result has its message's headers, as f left them, and an ID derived from its
// message's, so a duplicate can be recognised downstream. If out stops, so does
// in, and Pipe says why.
func Pipe[A, B any](in *Receiver[A], out *Sender[B], workers int, f func(context.Context, *Msg[A]) (B, error)) error {
	stopped := func() error {
		if err := out.sender.Stopped(); err != nil {
			return fmt.Errorf("the pipe's sender to %s stopped: %w", out.composer.place, err)
		}
		return nil
	}
	in.inbox.Follow(stopped)
	finished := make(chan struct{})
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer close(finished)
	watcher.Go(func() {
		select {
		case <-out.Done():
			in.inbox.Stop(stopped())
		case <-finished:
		}
	})

	return in.Each(workers, func(ctx context.Context, m *Msg[A]) error {
		result, err := f(ctx, m)
		if err != nil || !in.inbox.Held(m.state()) {
			return err
		}
		d := newDraft(nil)
		d.options.header, d.options.id = maps.Clone(m.Header), derivedID(m.ID, &in.place, &out.composer.place)
		m.state().Shelve(true) // waiting for room is not the message's fault
		m.AckAfter(&out.begin(ctx, result, d).Future)
		return nil
	})
}

// derivedID is the same whenever a message takes the same step, and differs
// between steps, since a stream discards what it takes for a duplicate.
func derivedID(id string, from, to *adapters.Address) string {
	if id == "" {
		return ""
	}
	text := make([]byte, 0, 256)
	for _, part := range [...]string{from.Name, from.Group, to.Name, id} {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
