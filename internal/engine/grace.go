package engine

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/window"
)

// An outage cuts responders off too, and their backoff may keep them away for
// longer than the client. So for a while after one, a request that the broker had
// nobody for is sent again. Nobody can have served it.
const (
	graceTime  = 3 * time.Second // more than the longest backoff
	gracePause = 100 * time.Millisecond
)

// A spare is a copy of a request that was written soon after an outage.
type spare struct {
	request adapters.Message
	size    int
	until   time.Duration
	resting bool // the call's timer is for sending it, not for its deadline
}

// keepSpares copies the requests of a batch, up to a window's bytes in all. Each may
// be sent again until the grace ends, and within half of its time, so that it fails
// for its cause and not by time-out.
func (t *callTable) keepSpares(b *window.Batch[entry[struct{}]], now, graceEnd time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, m := range b.Messages {
		w, ok := b.Entries[i].waiter.(*callWaiter)
		if !ok || w.spare != nil || w.over.Load() || t.spareBytes >= window.MaxBytes {
			continue
		}
		m.Body, m.Header, m.Err = slices.Clone(m.Body), maps.Clone(m.Header), nil
		w.spare = &spare{request: m, size: window.SizeOf(&m), until: min(graceEnd, now+(w.deadline-now)/2)}
		t.spareBytes += w.spare.size
	}
}

// dropSpare is called with mu held.
func (t *callTable) dropSpare(c *Call) {
	if c.spare != nil {
		t.spareBytes -= c.spare.size
		c.spare = nil
	}
}

// resting is called with the table's mutex held.
func (c *Call) resting() bool { return c.spare != nil && c.spare.resting && c.replies == 0 }

// rest is called with mu held when a call has failed, and reports whether it will
// be sent again instead.
func (t *callTable) rest(c *Call, cause error, now time.Duration) bool {
	s := c.spare
	if s == nil || now+gracePause > s.until || c.replies > 0 || !errors.Is(cause, adapters.ErrNoResponders) {
		return false
	}
	s.resting = true
	t.schedule(c, now, now+gracePause)
	return true
}

// A repeat is a request whose rest is over.
type repeat struct {
	call    *Call
	request *adapters.Message
}

// wake is called with mu held when a call's timer is due, and returns its request if
// that ends a rest.
func (t *callTable) wake(c *Call, now time.Duration) *adapters.Message {
	if !c.resting() {
		return nil
	}
	c.spare.resting = false
	t.schedule(c, now, c.deadline)
	return &c.spare.request
}
