package natsmq

import (
	"context"
	"fmt"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
)

// canFill reports whether s refuses messages at a limit.
func canFill(s *stream) bool {
	c := &s.Config
	return c.Discard == jetstream.DiscardNew && (c.MaxMsgs > 0 || c.MaxBytes > 0 || c.DiscardNewPerSubject)
}

// publishWithinRoom keeps the order on a stream that can fill. If a pipelined
// message were refused, a later one could take the next free place, so it
// pipelines only what is sure to fit, and goes one by one near the limit.
func (p *streamPublisher) publishWithinRoom(ctx context.Context, batch []adapters.Message) error {
	s := p.streams[0]
	for len(batch) > 0 {
		if limit := s.Config.MaxBytes; limit > 0 && storedSize(&batch[0]) > limit {
			batch[0].Err = fmt.Errorf("%w: stream %q holds at most %d bytes in all", adapters.ErrTooLarge, s.name(), limit)
			batch = batch[1:]
			continue
		}
		p.mu.Lock()
		broken := p.broken
		p.mu.Unlock()
		n := len(batch) // launch refuses them all if the publisher is broken
		if n > 1 && broken == nil {
			now, err := p.streamInfo(ctx, s.name())
			if err != nil {
				n = 1 // publishing will meet the same trouble, and what is confirmed so far stays so
			} else {
				n = fitting(now, batch)
			}
		}
		if err := p.await(ctx, p.launch(batch[:n])); err != nil {
			return err
		}
		batch = batch[n:]
	}
	return nil
}

// fitting returns how many of batch take at most half the room in s, leaving
// the rest to other senders. It is at least 1.
func fitting(s *stream, batch []adapters.Message) int {
	if s.hidden || s.Config.DiscardNewPerSubject {
		return 1
	}
	half := func(limit int64, used uint64) int64 {
		if limit <= 0 {
			return math.MaxInt64
		}
		return (limit - int64(used)) / 2
	}
	messages, bytes := half(s.Config.MaxMsgs, s.State.Msgs), half(s.Config.MaxBytes, s.State.Bytes)
	for i := range batch {
		if messages, bytes = messages-1, bytes-storedSize(&batch[i]); messages < 0 || bytes < 0 {
			return max(i, 1)
		}
	}
	return len(batch)
}

// storedSize is about what m takes in a stream, and never less unless its
// headers need escaping.
func storedSize(m *adapters.Message) int64 {
	const record, line = 64, 4
	return int64(size(m) + 2*len(m.Name) + record + line*len(m.Header))
}
