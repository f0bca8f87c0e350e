package natsmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/wakeup"
)

var (
	errOverflow = errors.New("the reader is too slow and its buffer is full; read faster, " +
		"raise buffer_messages and buffer_bytes, or use jetstream://")
	errUnread = errors.New("the subscription closed before they were read")
)

// A coreSubscription receives a topic, requests or replies. The server sends at
// its own pace, so what the backlog cannot hold is dropped and counted.
type coreSubscription struct {
	*conn
	addr    adapters.Address
	mark    string
	subject string
	serves  bool // it receives requests
	began   time.Time
	feed    *feed
	backlog backlog
	acks    ackFilter

	mu        sync.Mutex
	dropped   int // and not yet reported
	reporting *time.Timer
}

func (c *conn) newCoreSubscription(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	s := &coreSubscription{
		conn: c, addr: a, mark: groupMark(a), subject: a.Name, began: time.Now(),
		serves:  a.Kind == adapters.Service || a.Kind == adapters.Survey,
		backlog: backlog{maxMessages: c.BufferMessages, maxBytes: c.BufferBytes, ready: wakeup.NewSignal()},
	}
	queue := a.Group
	switch a.Kind {
	case adapters.Service:
		queue = serviceGroup
	case adapters.Inbox:
		s.subject = c.inboxPrefix + a.Name + ".>"
	}
	var err error
	s.feed, err = c.listen(ctx, s.subject, queue, s.arrive, func(cause error) { s.backlog.end(cmp.Or(cause, io.EOF)) })
	if err != nil {
		s.reportDrops()
		return nil, err
	}
	if a.Kind == adapters.Inbox {
		c.inboxes.Store(a.Name, s)
	}
	return s, nil
}

func (s *coreSubscription) arrive(m *nats.Msg) {
	if m.Header != nil && forOthers(m.Header, s.mark) {
		return
	}
	a := arrival{Msg: m}
	if s.serves {
		a.at = time.Since(s.began)
	}
	if s.backlog.add(a) {
		return
	}
	const gather = 100 * time.Millisecond
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped++; s.dropped == 1 {
		s.reporting = time.AfterFunc(gather, s.reportDrops)
	}
}

func (s *coreSubscription) reportDrops() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped > 0 {
		s.reporting.Stop()
		s.notify(adapters.Notice{Kind: adapters.Dropped, Name: s.addr.Name, Count: s.dropped, Err: errOverflow})
		s.dropped = 0
	}
}

func (s *coreSubscription) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		arrivals, err := s.backlog.take(ctx, len(buf))
		if err != nil {
			s.reportDrops()
			return 0, err
		}
		var now time.Duration
		if s.serves {
			now = time.Since(s.began)
		}
		n := 0
		for _, a := range arrivals {
			if s.addr.Kind == adapters.Inbox && a.Header == nil && s.acks.isAck(ctx, s.conn, a.Data) {
				continue
			}
			s.fill(&buf[n], a, now)
			n++
		}
		if n > 0 {
			return n, nil
		}
	}
}

func (s *coreSubscription) fill(m *adapters.Message, a arrival, now time.Duration) {
	m.Name, m.Body = a.Subject, a.Data
	reply := s.addr.Kind == adapters.Inbox
	switch {
	case s.serves:
		m.ReplyTo, m.Timeout = a.Reply, timeLeft(a.Reply, now-a.at)
	case reply:
		m.CorrelationID, _, _ = strings.Cut(strings.TrimPrefix(a.Subject, s.subject[:len(s.subject)-1]), ".")
		if reachedNobody(a.Msg) {
			m.Err = fmt.Errorf("%w: nothing subscribes to the subject", adapters.ErrNoResponders)
			return
		}
	}
	if a.Header != nil {
		decodeHeader(m, a.Header, reply)
	}
}

func (s *coreSubscription) Stop(context.Context) error {
	s.feed.drain()
	return nil
}

func (s *coreSubscription) Close(ctx context.Context) error {
	s.feed.close()
	s.feed.join(ctx)
	s.reportDrops()
	unread, _ := s.backlog.poll(math.MaxInt)
	if s.addr.Kind == adapters.Inbox {
		s.inboxes.Delete(s.addr.Name)
	} else if len(unread) > 0 {
		s.notify(adapters.Notice{Kind: adapters.Dropped, Name: s.addr.Name, Count: len(unread), Err: errUnread})
	}
	return nil
}

// Core NATS has no acknowledgements, so there is no window, outcome or lease.

func (*coreSubscription) SetWindow(context.Context, int) error             { return nil }
func (*coreSubscription) Settle(context.Context, []adapters.Outcome) error { return nil }
func (*coreSubscription) Lease() time.Duration                             { return 0 }
