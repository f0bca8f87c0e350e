package nsqmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// A browser walks a queue by taking its messages and keeping them in flight
// until Close requeues them: NSQ has no other way to look. It keeps only their
// IDs, and opens another link whenever one holds as many as nsqd allows.
type browser struct {
	conn     *conn
	name     string
	clocks   []*clock
	walks    []*walk
	arrived  wakeup.Signal
	unpacker unpacker
	ended    bool
	sluggish bool // a probe was answered late, so one end is short of time

	stopRenewing context.CancelFunc
	renewer      sync.WaitGroup

	mu      sync.Mutex
	holders []*holder
	loans   []*loan // by token
	seen    map[loanKey]*loan
	unread  []sighting
}

// A loan is a message that the browser has in flight.
type loan struct {
	id     nsq.MessageID
	holder *holder // nil once it is removed
	taken  time.Time
}

type loanKey struct {
	walk  *walk
	id    nsq.MessageID
	stamp int64
}

// A sighting is a message that Next has yet to return.
type sighting struct {
	delivery
	token  uint64
	origin string
}

func (c *conn) Browse(ctx context.Context, a adapters.Address) (adapters.Browser, error) {
	if a.Kind != adapters.Queue {
		return nil, fmt.Errorf("%w: only a queue can be browsed", errors.ErrUnsupported)
	}
	if err := checkAddress(a); err != nil {
		return nil, err
	}
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	c.warnOfDown("is unreachable, so its messages are not listed")
	b := &browser{conn: c, name: a.Name, arrived: wakeup.NewSignal(), seen: map[loanKey]*loan{}}
	renewing, cancel := context.WithCancel(c.life)
	b.stopRenewing = cancel
	b.renewer.Go(func() { b.renew(renewing) })
	if err := b.start(ctx, c.sources(a)); err != nil {
		_ = b.Close(ctx) // nothing was taken
		return nil, err
	}
	return b, nil
}

// renew keeps every loan's lease until ctx ends.
func (b *browser) renew(ctx context.Context) {
	for backoff.Sleep(ctx, b.conn.MsgTimeout/4) {
		for _, due := range b.commands(appendTouch) {
			due.holder.write(due.commands)
		}
	}
}

type errand struct {
	holder   *holder
	commands []byte
}

// commands returns, for each holder, one command for each of its loans in order.
func (b *browser) commands(appendCommand func([]byte, *nsq.MessageID) []byte) []errand {
	b.mu.Lock()
	defer b.mu.Unlock()
	errands := make([]errand, len(b.holders))
	for i, h := range b.holders {
		errands[i].holder = h
	}
	for _, l := range b.loans {
		if l.holder != nil {
			e := &errands[l.holder.index]
			e.commands = appendCommand(e.commands, &l.id)
		}
	}
	return errands
}

func (b *browser) Next(ctx context.Context) (adapters.Message, error) {
	if !b.ended {
		if err := b.fill(ctx); err != nil {
			return adapters.Message{}, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.unread) == 0 {
		return adapters.Message{}, io.EOF
	}
	next := b.unread[0]
	b.unread[0], b.unread = sighting{}, b.unread[1:]
	var m [1]adapters.Message
	b.unpacker.add(&m[0], &next.delivery, next.origin)
	b.unpacker.unpack(m[:], b.name)
	m[0].Token.Seq = next.token
	return m[0], nil
}

func (b *browser) Remove(ctx context.Context, token adapters.Token) error {
	b.mu.Lock()
	if token.Seq >= uint64(len(b.loans)) || b.loans[token.Seq].holder == nil {
		b.mu.Unlock()
		return adapters.ErrGone
	}
	l := b.loans[token.Seq]
	h, taken := l.holder, l.taken
	h.ready = max(h.ready-1, 0)
	commands := appendFinish(appendReady(nil, h.ready), &l.id)
	b.mu.Unlock()

	refused := h.unfinished.Load()
	if err := h.roundTrip(ctx, append(commands, h.barrier...)); err != nil {
		return err
	}
	b.mu.Lock()
	l.holder.inFlight--
	l.holder = nil
	b.mu.Unlock()
	switch limit := h.terms.maxHold(); {
	case h.unfinished.Load() == refused:
		return nil
	case time.Since(taken) >= limit-time.Second:
		return fmt.Errorf("%w: nsqd takes a message back %v after it is listed; list the queue again", adapters.ErrRefused, limit)
	}
	return adapters.ErrGone
}

func (b *browser) Close(ctx context.Context) error {
	b.stopRenewing()
	for _, h := range b.holders {
		defer h.bound(ctx)()
	}
	b.renewer.Wait()
	err := b.halt(ctx)
	for _, last := range b.commands(appendRequeue) {
		err = cmp.Or(err, last.holder.end(ctx, last.commands))
	}
	for _, c := range b.clocks {
		c.stop()
	}
	return err
}
