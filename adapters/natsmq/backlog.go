package natsmq

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/internal/wakeup"
)

// An arrival is a message that Receive has yet to return.
type arrival struct {
	*nats.Msg
	at time.Duration // of a request, since its subscription began
}

// A backlog passes messages from nats.go's callback to Receive. Unlike a
// channel it takes no memory while it is empty.
type backlog struct {
	maxMessages, maxBytes int
	ready                 wakeup.Signal

	mu    sync.Mutex
	items []arrival
	bytes int
	err   error

	taken []arrival // lent to the caller of take
}

// add reports false if there is no room. An empty backlog takes any message.
func (b *backlog) add(a arrival) bool {
	size := a.Size()
	b.mu.Lock()
	n := len(b.items)
	fits := n == 0 || n < b.maxMessages && size <= b.maxBytes-b.bytes
	if fits {
		b.items = append(b.items, a)
		b.bytes += size
	}
	b.mu.Unlock()
	if n == 0 {
		b.ready.Raise()
	}
	return fits
}

// end makes take fail once the backlog is empty. The first cause stands.
func (b *backlog) end(cause error) {
	b.mu.Lock()
	if b.err == nil {
		b.err = cause
	}
	b.mu.Unlock()
	b.ready.Raise()
}

func (b *backlog) cause() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

// take returns up to limit messages, which are valid until it is next called.
// If there are none it waits for ready, and returns nothing.
func (b *backlog) take(ctx context.Context, limit int) ([]arrival, error) {
	if taken, err := b.poll(limit); len(taken) > 0 || err != nil {
		return taken, err
	}
	select {
	case <-b.ready:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// poll is take without the wait.
func (b *backlog) poll(limit int) ([]arrival, error) {
	const worthKeeping = 4096
	clear(b.taken)
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(limit, len(b.items))
	if b.taken = append(b.taken[:0], b.items[:n]...); n == 0 {
		return nil, b.err
	}
	clear(b.items[:n])
	for _, a := range b.taken {
		b.bytes -= a.Size()
	}
	switch {
	case n < len(b.items):
		b.items = b.items[n:]
	case cap(b.items) <= worthKeeping:
		b.items = b.items[:0]
	default:
		b.items = nil
	}
	return b.taken, nil
}
