package natsmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
)

// A streamPublisher pipelines messages, each with a numbered reply subject on
// which its stream confirms it.
type streamPublisher struct {
	writer
	streams []*stream
	inbox   string // ends with a dot
	feed    *feed
	unwatch func()
	next    uint64 // the number of the next message

	mu       sync.Mutex
	flights  []*flight
	answered uint64 // how many messages have an outcome, to tell slow from stuck
	broken   error  // once one message must be sent again, later ones may not overtake it
}

// A flight is a batch that awaits its acks.
type flight struct {
	messages []adapters.Message
	first    uint64
	settled  []bool
	left     int
	doubt    error // why the batch must be sent again
	done     chan struct{}
}

func (c *conn) newStreamPublisher(ctx context.Context, a adapters.Address) (adapters.Publisher, error) {
	streams, err := c.declareStreams(ctx, a)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(streams, func(s *stream) bool { return s.Config.NoAck }); i >= 0 {
		return nil, unsupported("stream %q has no_ack set, so it confirms nothing; clear that, or send through nats://", streams[i].name())
	}
	s := streams[0]
	// An interest stream discards what no consumer is waiting for.
	if (a.Kind == adapters.Queue || a.Group != "") && s.Config.Retention == jetstream.InterestPolicy {
		if _, _, err := c.declareConsumer(ctx, s, a, 0); err != nil && !isDenied(err) {
			return nil, err
		}
	}
	p := &streamPublisher{writer: c.newWriter(a), streams: streams, inbox: c.newInbox() + "."}
	// A stream drops an ID that it has seen on any subject. We put unrelated
	// topics in one stream, so it falls to us to keep their IDs apart.
	p.scopeIDs = a.Kind == adapters.Topic && s.name() == streamName(a) && strings.Contains(a.Name, ".")
	if p.feed, err = c.listen(ctx, p.inbox+"*", "", p.answer, p.abort); err != nil {
		return nil, err
	}
	p.unwatch = c.denials.watch(p.deny)
	return p, nil
}

func (p *streamPublisher) Publish(ctx context.Context, batch []adapters.Message) func(context.Context) error {
	if len(p.streams) == 1 && canFill(p.streams[0]) {
		if err := p.publishWithinRoom(ctx, batch); err != nil {
			return func(context.Context) error { return err }
		}
		return nil
	}
	f := p.launch(batch)
	return func(ctx context.Context) error { return p.await(ctx, f) }
}

func (p *streamPublisher) launch(batch []adapters.Message) *flight {
	f := &flight{messages: batch, first: p.next, settled: make([]bool, len(batch)), left: len(batch), done: make(chan struct{})}
	if p.next += uint64(len(batch)); len(batch) == 0 {
		close(f.done)
	}
	p.mu.Lock()
	p.flights = append(p.flights, f)
	broken := p.broken
	p.mu.Unlock()
	for i := range batch {
		err := broken
		if err == nil {
			err = p.write(&batch[i], p.text.number(f.first+uint64(i), p.inbox))
		}
		if err != nil {
			p.mu.Lock()
			p.settle(f, i, 0, err)
			broken = p.broken
			p.mu.Unlock()
		}
	}
	return f
}

// await fails when a whole Timeout passes without any ack.
func (p *streamPublisher) await(ctx context.Context, f *flight) (err error) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.flights = slices.DeleteFunc(p.flights, func(other *flight) bool { return other == f })
		p.broken = cmp.Or(p.broken, err)
	}()
	timeout := time.NewTimer(p.Timeout)
	defer timeout.Stop()
	for seen := p.progress(); ; timeout.Reset(p.Timeout) {
		select {
		case <-f.done:
			return f.doubt
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout.C:
		}
		before := seen
		if seen = p.progress(); seen == before {
			return fmt.Errorf("%w: no message to %q was confirmed within %v", errNoAnswer, p.addr.Name, p.Timeout)
		}
	}
}

func (p *streamPublisher) progress() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answered
}

// settle gives a message its first outcome. The caller holds mu.
func (p *streamPublisher) settle(f *flight, i int, position uint64, err error) {
	if f.settled[i] {
		return
	}
	f.settled[i] = true
	switch {
	case err == nil:
		f.messages[i].Position = position
	case adapters.Permanent(err):
		f.messages[i].Err = err
	case errors.Is(err, adapters.ErrFull):
		f.messages[i].Err, p.broken = err, cmp.Or(p.broken, err)
	default:
		f.doubt, p.broken = cmp.Or(f.doubt, err), cmp.Or(p.broken, err)
	}
	p.answered++
	if f.left--; f.left == 0 {
		close(f.done)
	}
}

func (p *streamPublisher) answer(m *nats.Msg) {
	number, err := strconv.ParseUint(strings.TrimPrefix(m.Subject, p.inbox), 10, 64)
	if err != nil {
		return
	}
	unheard := status(m) == "503"
	position, refusal, ok := parsePubAck(m.Data)
	if !ok && !unheard {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.flights {
		i := number - f.first
		if i >= uint64(len(f.messages)) {
			continue
		}
		if unheard {
			err = p.whyUnheard(p.subject(&f.messages[i]))
		} else if refusal != nil {
			err = classifyRefusal(refusal)
		}
		p.settle(f, int(i), position, err)
		return
	}
}

func (p *streamPublisher) whyUnheard(subject string) error {
	if p.streams[0].name() == streamName(p.addr) || slices.ContainsFunc(p.streams, func(s *stream) bool { return s.captures(subject) }) {
		return fmt.Errorf("no stream answers on %q: it does not exist, or has no leader for now", subject)
	}
	return fmt.Errorf("%w: no stream captures %q; add it to the subjects of the existing stream %q",
		adapters.ErrRefused, subject, p.streams[0].name())
}

// deny settles one message, the earliest, since each draws a denial of its own.
func (p *streamPublisher) deny(d denial) (owned bool) {
	if !d.publish || !overlap(p.addr.Name, d.subject) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.flights {
		for i := range f.messages {
			if !f.settled[i] && p.subject(&f.messages[i]) == d.subject {
				p.settle(f, i, 0, d.err)
				return true
			}
		}
	}
	return false
}

// abort puts every waiting message in doubt, since no ack can arrive any more.
func (p *streamPublisher) abort(cause error) {
	if cause == nil {
		return
	}
	// Even a denial must not fail messages that may have been stored; the next
	// publisher will meet it before it sends.
	cause = fmt.Errorf("acks stopped arriving: %s", cause.Error())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.broken = cmp.Or(p.broken, cause)
	for _, f := range p.flights {
		for i := range f.messages {
			p.settle(f, i, 0, cause)
		}
	}
}

func (p *streamPublisher) Close(context.Context) error {
	p.unwatch()
	p.feed.close()
	return nil
}
