package nsqmq

import (
	"cmp"
	"context"
	"errors"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

const (
	// sinkReady is how many discarded messages may be on their way to a sink.
	sinkReady = 16

	// headerFailure marks a copy that is bound for a failure queue.
	headerFailure = record.Prefix + "Failed-Key"
)

// An outlet is a link for publishing to one node.
type outlet struct {
	*pipeline
	conn *conn
	node *node
}

// openOutlet dials the first of nodes that answers. With a sink, the link also
// reads that channel and discards what it gets.
func (c *conn) openOutlet(ctx context.Context, nodes []*node, sink source) (*outlet, error) {
	var errs []error
	for _, n := range nodes {
		l, err := c.dial(ctx, n.addr, sink)
		if ctx.Err() != nil && err != nil {
			return nil, err
		}
		if err != nil {
			c.demote(n)
			errs = append(errs, err)
			continue
		}
		if sink.topic != "" {
			l.write(appendReady(nil, min(sinkReady, l.terms.MaxReady)))
		}
		o := &outlet{pipeline: newPipeline(l), conn: c, node: n}
		go o.read(func(d delivery) { l.write(appendFinish(nil, &d.id)) })
		return o, nil
	}
	return nil, cmp.Or(mostHopeful(errs), context.Cause(c.life), errNoNSQD)
}

func (o *outlet) newBatch() *batchWriter { return newBatchWriter(*o.node.limits.Load()) }

// publish sends and frees w, and returns the mark to confirm.
func (o *outlet) publish(ctx context.Context, w *batchWriter) uint64 {
	defer batchWriters.Put(w)
	w.seal()
	return o.send(ctx, w.buf, w.commands)
}

// confirm waits for mark. A failure teaches the next outlet a limit, or sends
// it to another node.
func (o *outlet) confirm(ctx context.Context, mark uint64) error {
	err := o.wait(ctx, mark)
	if err == nil || ctx.Err() != nil {
		return err
	}
	known := *o.node.limits.Load()
	if learned := known.learn(err); learned != known {
		o.node.limits.Store(&learned)
	} else if !adapters.Permanent(err) {
		o.conn.demote(o.node)
	}
	return err
}

// A publisher sends to one address through one nsqd, which keeps its messages
// in order. It fails over by failing: the next publisher takes another node.
type publisher struct {
	*outlet
	topic   string
	retries string // where a queue's retry copies go

	inbox, replyTopic string // the last ReplyTo, and its topic
}

func (c *conn) Publisher(ctx context.Context, a adapters.Address) (adapters.Publisher, error) {
	if err := checkAddress(a); err != nil {
		return nil, err
	}
	if a.Kind == adapters.Inbox {
		return newReplier(c), nil
	}
	p := &publisher{topic: topicOf(a)}
	var sink source
	switch {
	case a.Group != "":
		p.topic = retryTopic(a.Name, a.Group)
	case a.Kind == adapters.Queue:
		p.retries = retryTopic(a.Name, c.Channel)
	case a.Kind == adapters.Survey:
		sink = source{topic: p.topic, channel: sinkChannel}
	}
	var err error
	if p.outlet, err = c.openOutlet(ctx, c.upNodes(), sink); err != nil {
		return nil, err
	}
	if a.Kind == adapters.Service || a.Kind == adapters.Survey {
		p.node.requested.Store(true)
	}
	if a.Kind == adapters.Queue {
		if err := p.declare(ctx); err != nil {
			p.cut()
			return nil, err
		}
	}
	return p, nil
}

// declare creates a queue's channel, if we may. Without it the backlog would go
// to whichever channel came first, even nsq_tail's, and no delay would start.
func (p *publisher) declare(ctx context.Context) error {
	err := p.conn.visit(ctx, p.addr, source{topic: p.topic, channel: p.conn.Channel})
	if errors.Is(err, adapters.ErrDenied) {
		return nil
	}
	return err
}

func (p *publisher) Publish(ctx context.Context, batch []adapters.Message) func(context.Context) error {
	w := p.newBatch()
	for i := range batch {
		if err := p.add(w, &batch[i]); err != nil {
			batch[i].Err = err
		}
	}
	mark := p.publish(ctx, w)
	return func(ctx context.Context) error { return p.confirm(ctx, mark) }
}

func (p *publisher) add(w *batchWriter, m *adapters.Message) error {
	topic := p.topic
	if p.retries != "" && m.Header[adapters.HeaderAttempt] != "" && m.Header[headerFailure] == "" {
		topic = p.retries
	}
	if m.ReplyTo == "" {
		return w.add(topic, m)
	}
	if m.ReplyTo != p.inbox {
		p.inbox, p.replyTopic = m.ReplyTo, inboxTopic(m.ReplyTo)
	}
	request := *m
	request.ReplyTo = p.replyTopic
	return w.add(topic, &request)
}

// Close cuts the link, since every confirmation that matters has been read.
func (p *publisher) Close(context.Context) error {
	p.cut()
	return nil
}
