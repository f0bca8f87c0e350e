package nsqmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
)

const (
	// walkStep is how many messages a walk asks for ahead of Next.
	walkStep = 16

	// nsqd does not say that a channel is empty. It is taken to be when nsqd has
	// answered probes, a pause apart, for Config.ListSilence and sent nothing
	// although it had credit. Time spent waiting for an answer does not count.
	probePause = 50 * time.Millisecond

	// The silence must be cautionFactor times as long once a probe was slow, and
	// on a long queue, because nsqd stops to sync its disk every 2,500 messages.
	cautionFactor = 5
	longQueue     = 2000
)

// A walk reads one source on one nsqd.
type walk struct {
	addr    string
	source  source
	clock   *clock
	current *holder
}

// A holder is a link that keeps a browser's messages in flight.
type holder struct {
	*pipeline
	index   int
	barrier []byte

	// Guarded by browser.mu.
	inFlight, ready int
}

// A clock says when a browser began by one nsqd's time, which tells the
// messages that were there from those that came later.
type clock struct {
	start   int64
	barrier []byte    // a command that draws an answer on a subscribed link
	keeper  *pipeline // keeps the topic that barrier publishes to, if it does
}

// readClock publishes to a private topic and reads the message's timestamp. A
// user who may not do that gets our own clock, and a barrier that nsqd logs.
func (c *conn) readClock(ctx context.Context, addr string) (*clock, error) {
	src := source{topic: clockPrefix + rand.Text() + ephemeral, channel: ownChannel}
	barrier := wire(nsq.Publish(src.topic, []byte{'.'}))
	stamps := make(chan int64, 1)
	l, err := c.dial(ctx, addr, src)
	if err == nil {
		p := newPipeline(l)
		go p.read(func(d delivery) {
			select {
			case stamps <- d.stamp:
			default:
			}
		})
		p.write(append(appendReady(nil, 1), barrier...))
		select {
		case start := <-stamps:
			p.write(appendReady(nil, 0))
			return &clock{start: start, barrier: barrier, keeper: p}, nil
		case <-p.done:
			err = p.err
		case <-ctx.Done():
			err = ctx.Err()
		}
		p.cut()
	}
	if errors.Is(err, adapters.ErrDenied) {
		return &clock{start: time.Now().UnixNano(), barrier: appendTouch(nil, &noMessage)}, nil
	}
	return nil, err
}

func (c *clock) stop() {
	if c.keeper != nil {
		c.keeper.cut()
	}
}

func (b *browser) start(ctx context.Context, sources []source) error {
	for _, n := range b.conn.upNodes() {
		c, err := b.conn.readClock(ctx, n.addr)
		if err != nil {
			return err
		}
		b.clocks = append(b.clocks, c)
		for _, src := range sources {
			w := &walk{addr: n.addr, source: src, clock: c}
			if err := b.addHolder(ctx, w); err == nil {
				b.walks = append(b.walks, w)
			} else if !src.side || !errors.Is(err, adapters.ErrDenied) {
				return err
			}
		}
	}
	if len(b.walks) == 0 {
		return errNoNSQD
	}
	return nil
}

func (b *browser) addHolder(ctx context.Context, w *walk) error {
	l, err := b.conn.dial(ctx, w.addr, w.source)
	if err != nil {
		return err
	}
	h := &holder{pipeline: newPipeline(l), index: len(b.holders), barrier: w.clock.barrier}
	b.mu.Lock()
	b.holders, w.current = append(b.holders, h), h
	b.mu.Unlock()
	go h.read(func(d delivery) { b.borrow(w, h, d) })
	return nil
}

// borrow records a delivery. It is listed unless it is too new, or has come
// before and its lease ran out.
func (b *browser) borrow(w *walk, h *holder, d delivery) {
	defer b.arrived.Raise()
	b.mu.Lock()
	defer b.mu.Unlock()
	key := loanKey{walk: w, id: d.id, stamp: d.stamp}
	l := b.seen[key]
	if l == nil {
		l = &loan{id: d.id}
		if d.stamp <= w.clock.start {
			b.unread = append(b.unread, sighting{delivery: d, token: uint64(len(b.loans)), origin: w.addr})
		}
		b.seen[key], b.loans = l, append(b.loans, l)
	} else if l.holder != nil {
		l.holder.inFlight--
	}
	l.holder, l.taken = h, time.Now()
	h.inFlight++
}

// fill returns once a message is unread or the walk has ended.
func (b *browser) fill(ctx context.Context) error {
	probeAt := time.Now().Add(probePause)
	for probes := int64(0); ; {
		b.mu.Lock()
		unread, long := len(b.unread), len(b.loans) > longQueue
		b.mu.Unlock()
		enough := int64(b.conn.ListSilence / probePause)
		if long || b.sluggish {
			enough *= cautionFactor
		}
		switch {
		case unread > 0:
			return nil
		case probes >= enough:
			b.ended = true
			return b.halt(ctx)
		}
		for _, w := range b.walks {
			if err := b.topUp(ctx, w); err != nil {
				return err
			}
		}
		if err := b.conn.await(ctx, b.arrived, time.Until(probeAt)); err != nil {
			return err
		}
		if time.Now().After(probeAt) {
			if err := b.probe(ctx, nil); err != nil {
				return err
			}
			b.sluggish = b.sluggish || time.Since(probeAt) > probePause
			probes, probeAt = probes+1, time.Now().Add(probePause)
		}
	}
}

// topUp gives w credit once it has used what it had.
func (b *browser) topUp(ctx context.Context, w *walk) error {
	h := w.current
	b.mu.Lock()
	spent, full := h.inFlight >= h.ready, h.inFlight >= h.terms.MaxReady
	if full {
		h.ready = 0
	} else if spent {
		h.ready = min(h.inFlight+walkStep, h.terms.MaxReady)
	}
	ready := h.ready
	b.mu.Unlock()
	if spent {
		h.write(appendReady(nil, ready))
	}
	if !full {
		return nil
	}
	if err := b.addHolder(ctx, w); err != nil {
		return err
	}
	return b.topUp(ctx, w)
}

// probe sends commands on every link and waits until nsqd has run them, which
// also makes it send what it has buffered.
func (b *browser) probe(ctx context.Context, commands []byte) error {
	marks := make([]uint64, len(b.holders))
	for i, h := range b.holders {
		h.write(commands)
		marks[i] = h.send(ctx, h.barrier, 1)
	}
	var err error
	for i, h := range b.holders {
		err = cmp.Or(err, h.wait(ctx, marks[i]))
	}
	return err
}

// halt takes all credit away, and waits for what was on its way.
func (b *browser) halt(ctx context.Context) error {
	b.mu.Lock()
	hadCredit := false
	for _, h := range b.holders {
		hadCredit, h.ready = hadCredit || h.ready > 0, 0
	}
	b.mu.Unlock()
	if !hadCredit {
		return nil
	}
	if err := b.probe(ctx, appendReady(nil, 0)); err != nil {
		return err
	}
	backoff.Sleep(ctx, lastWord)
	return b.probe(ctx, nil)
}
