package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/window"
)

// An Answerer receives the replies to one call.
type Answerer interface {
	// Answer is given each reply, whose body is lent, and returns the failure
	// that it reports, if any. It may run at the same time as End.
	Answer(*adapters.Message) error

	// End is called once, last or not at all: with an error if a call got no
	// reply, and always for a Gathering.
	End(error)
}

// Gathering says when a call that takes many replies has enough.
type Gathering struct {
	Count int           // 0 for no limit
	Gap   time.Duration // 0 for no limit
}

// A Call is a pending request. The caller embeds it, to save an allocation.
type Call struct {
	Answerer  Answerer
	Gathering *Gathering // nil if the first reply ends the call

	table    *callTable
	id       uint64
	deadline time.Duration
	timer    agenda.Item[*Call]
	replies  int
	spare    *spare      // guarded by the table's mutex
	done     func(error) // of the Send hook
	written  bool        // belongs to the session
	over     atomic.Bool
}

// Cancel ends the call, unless it is over.
func (c *Call) Cancel(cause error) {
	t := c.table
	t.mu.Lock()
	first := t.remove(c)
	t.mu.Unlock()
	if first {
		c.end(cause)
	}
}

func (c *Call) end(err error) {
	outcome := err
	if c.Gathering != nil && errors.Is(err, ErrTimeout) {
		err = nil
		if c.replies > 0 {
			outcome = nil
		}
	}
	if c.done != nil {
		c.done(outcome)
	}
	if outcome != nil && c.replies == 0 && !errors.Is(outcome, context.Canceled) {
		c.table.client.emit(Event{Kind: Unanswered, Count: 1, Err: outcome})
	}
	if err != nil {
		err = c.table.client.wrap(err)
	}
	c.Answerer.End(err)
	c.table.release()
}

// callWaiter is a Call as its outbox sees it.
type callWaiter Call

func (w *callWaiter) Wanted(*adapters.Message) bool { return !w.over.Load() }

// stamp readies requests that are about to be written for replies to an inbox.
func stamp(b *window.Batch[entry[struct{}]], inbox string, now time.Duration) {
	for i := range b.Messages {
		if w, ok := b.Entries[i].waiter.(*callWaiter); ok {
			w.written = true
			b.Messages[i].ReplyTo, b.Messages[i].Timeout = inbox, max(w.deadline-now, 1)
		}
	}
}

func (w *callWaiter) Sent(_ *adapters.Message, err error) {
	if err == nil {
		return
	}
	c, t := (*Call)(w), w.table
	t.mu.Lock()
	again := t.rest(c, err, t.client.conn.now())
	t.mu.Unlock()
	if !again {
		c.Cancel(err)
	}
}

const idBase = 36

// answer hands a reply to its call. A late one has none, and is discarded.
func (t *callTable) answer(m *adapters.Message, now time.Duration) {
	id, err := strconv.ParseUint(m.CorrelationID, idBase, 64)
	t.mu.Lock()
	c := t.calls[id]
	if c == nil || err != nil || t.rest(c, m.Err, now) {
		t.mu.Unlock()
		return
	}
	g := c.Gathering
	if m.Err == nil {
		c.replies++
	}
	last := g == nil || c.replies == g.Count || m.Err != nil
	if last {
		t.remove(c)
	} else if g.Gap > 0 {
		t.schedule(c, now, min(c.deadline, agenda.After(now, g.Gap)))
	}
	t.mu.Unlock()

	if m.Err != nil {
		c.end(m.Err)
		return
	}
	err = c.Answerer.Answer(m)
	switch {
	case g == nil:
		if c.done != nil {
			c.done(err)
		}
		t.release()
	case last:
		c.end(nil)
	}
}

// failWritten ends the calls whose replies would go to an inbox that is gone.
func (t *callTable) failWritten(cause error) {
	t.failIf((*Call).resting, adapters.ErrNoResponders) // these were not served
	t.failIf(func(c *Call) bool { return c.written }, fmt.Errorf("%w: %s", ErrReplyLost, cause.Error()))
}

func (t *callTable) failIf(doomed func(*Call) bool, cause error) {
	var calls []*Call
	t.mu.Lock()
	for _, c := range t.calls {
		if doomed(c) && t.remove(c) {
			calls = append(calls, c)
		}
	}
	t.mu.Unlock()
	for _, c := range calls {
		c.end(cause)
	}
}
