package natsmq

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

// A corePublisher confirms by a ping, which shows that the server has read what
// came before. One ping serves every batch written by then. While a large batch
// is waiting, each sends its own at once, so that a long link carries several.
//
// Requests and replies are pinged only until the server has let a batch through,
// and at Close: the caller's wait for its reply is a better check than a pong.
type corePublisher struct {
	writer
	calls   bool                             // it sends requests to one subject, or replies
	inbox   string                           // of the client whose requests it sends
	replies atomic.Pointer[coreSubscription] // to that inbox
	unwatch func()

	written atomic.Uint64 // batches
	pinged  uint64        // how many of them a pong has covered
	allowed atomic.Bool   // the last batch confirmed was not denied, and nothing has been since

	open    context.Context // until Close
	cancel  context.CancelFunc
	pinging sync.WaitGroup

	mu      sync.Mutex
	waiting []*coreBatch
}

type coreBatch struct {
	messages []adapters.Message
	number   uint64
	pong     chan error       // nil unless it has a ping of its own
	denied   map[string]error // by subject
}

func (b *coreBatch) large() bool { return len(b.messages) >= 128 }

func (c *conn) newCorePublisher(a adapters.Address) (adapters.Publisher, error) {
	if c.nc.IsClosed() {
		return nil, c.lost()
	}
	p := &corePublisher{writer: c.newWriter(a), calls: a.Kind != adapters.Topic && !subject.Wild(a.Name)}
	p.open, p.cancel = context.WithCancel(context.Background())
	p.unwatch = c.denials.watch(p.deny)
	return p, nil
}

func (p *corePublisher) Publish(_ context.Context, batch []adapters.Message) func(context.Context) error {
	var b *coreBatch
	if !p.calls || !p.allowed.Load() {
		b = &coreBatch{messages: batch}
		p.mu.Lock()
		p.waiting = append(p.waiting, b)
		if slices.ContainsFunc(p.waiting, (*coreBatch).large) {
			b.pong = make(chan error, 1)
		}
		p.mu.Unlock()
	}
	for i := range batch {
		m := &batch[i]
		if p.addr.Kind == adapters.Inbox && m.Name == "" {
			continue
		}
		if err := p.write(m, p.replySubject(m)); adapters.Permanent(err) {
			m.Err = err
		} else if err != nil {
			return func(context.Context) error { return err }
		}
	}
	number := p.written.Add(1)
	if b == nil {
		return nil
	}
	b.number = number
	if b.pong != nil {
		p.pinging.Go(func() { b.pong <- p.Ping(p.open) })
	}
	return func(ctx context.Context) error { return p.confirm(ctx, b) }
}

func (p *corePublisher) replySubject(m *adapters.Message) string {
	if m.ReplyTo == "" {
		return ""
	}
	if m.ReplyTo != p.inbox {
		p.inbox = m.ReplyTo
		if s, ok := p.inboxes.Load(p.inbox); ok {
			p.replies.Store(s.(*coreSubscription))
			p.replies.Load().acks.service.Store(p.addr.Name)
		}
	}
	return replySubject(&p.text, p.inboxPrefix, m)
}

func (p *corePublisher) confirm(ctx context.Context, b *coreBatch) error {
	err := p.awaitPong(ctx, b)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *coreBatch) bool { return other == b })
	if err != nil {
		return err
	}
	allowed := false
	for i := 0; i < len(b.messages) && (p.calls || b.denied != nil); i++ {
		m := &b.messages[i]
		if m.Err == nil {
			m.Err = b.denied[p.subject(m)]
		}
		allowed = allowed || m.Err == nil
	}
	p.allowed.Store(allowed && b.denied == nil)
	return nil
}

func (p *corePublisher) awaitPong(ctx context.Context, b *coreBatch) error {
	if b.pong == nil || p.pinged >= b.number {
		return p.pingThrough(ctx, b.number)
	}
	select {
	case err := <-b.pong:
		if err == nil {
			p.pinged = b.number
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *corePublisher) pingThrough(ctx context.Context, number uint64) error {
	if p.pinged >= number {
		return nil
	}
	written := p.written.Load()
	if err := p.Ping(ctx); err != nil {
		return err
	}
	p.pinged = written
	return nil
}

func (p *corePublisher) deny(d denial) bool {
	if !d.publish || p.addr.Kind != adapters.Inbox && !subject.Match(p.addr.Name, d.subject) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The server does not say which of the requests that no ping covered it has
	// refused. Ending their inbox fails them all now, as of unknown outcome.
	if replies := p.replies.Load(); p.allowed.Swap(false) && replies != nil {
		replies.backlog.end(fmt.Errorf("a request under way was refused: %s", d.err.Error()))
	}
	for _, b := range p.waiting {
		if b.denied == nil {
			b.denied = map[string]error{}
		}
		b.denied[d.subject] = d.err
	}
	return len(p.waiting) > 0
}

func (p *corePublisher) Close(ctx context.Context) error {
	p.unwatch()
	p.cancel()
	p.pinging.Wait()
	if !p.calls {
		return nil
	}
	return p.pingThrough(ctx, p.written.Load())
}
