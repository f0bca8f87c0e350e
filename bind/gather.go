package bind

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

const (
	defaultGathered = 1024
	mostGathered    = 1 << 16
)

// Gather makes one request and yields each reply as it arrives, as a resolved
// future. The channel closes on the count ([WithCount]), the gap ([WithGap]), the
// time-out or the end of ctx, and needs no reader.
//
// If the gathering is cut short, as by a lack of responders or an outage, the last
// future says why. That includes 1,024 replies, or the count, being left unread.
func (r *Requester[Req, Resp]) Gather(ctx context.Context, req Req, opts ...GatherOption) <-chan *Future[Resp] {
	d := newDraft(nil)
	defer d.free()
	for _, opt := range opts {
		opt.gather(&d.options)
	}
	g := &gathering[Req, Resp]{requester: r, until: d.options.gathering}
	g.call.Answerer, g.call.Gathering = g, &g.until
	g.replies = make(chan *Future[Resp], 1+min(cmp.Or(max(g.until.Count, 0), defaultGathered), mostGathered))
	if g.until.Count < 0 || g.until.Gap < 0 {
		g.End(r.client.Refused(senseless("WithCount and WithGap cannot be negative")))
		return g.replies
	}
	if err := r.start(ctx, &g.call, req, d); err != nil {
		g.End(err)
		return g.replies
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.ended && ctx.Done() != nil {
		g.detach = context.AfterFunc(ctx, func() { g.call.Cancel(nil) })
	}
	return g.replies
}

type gathering[Req, Resp any] struct {
	requester *Requester[Req, Resp]
	call      engine.Call
	until     engine.Gathering

	mu      sync.Mutex
	replies chan *Future[Resp] // its last place is kept for an error
	detach  func() bool
	ended   bool
}

func (g *gathering[Req, Resp]) Answer(m *adapters.Message) error {
	f := new(Future[Resp])
	f.resolve(g.requester.read(m, &f.value))
	g.mu.Lock()
	full := len(g.replies) == cap(g.replies)-1
	if !g.ended && !full {
		g.replies <- f
	}
	g.mu.Unlock()
	if full {
		err := fmt.Errorf("gave up with %d replies unread; read them sooner, or raise WithCount", cap(g.replies)-1)
		g.requester.client.Warn(err)
		g.call.Cancel(err)
	}
	return f.err
}

func (g *gathering[Req, Resp]) End(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		f := new(Future[Resp])
		f.resolve(err)
		g.replies <- f
	}
	g.ended = true
	close(g.replies)
	if g.detach != nil {
		g.detach()
	}
}
