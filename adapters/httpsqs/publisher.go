package httpsqs

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

// roomFor is how long a status is trusted to say how much room a queue has.
const roomFor = 100 * time.Millisecond

// A publisher pipelines puts, and has their outcome before Publish returns.
//
// A receiver can make room in a full queue between two puts, and the later
// message would then pass the earlier. So no more are sent at once than the queue
// had room for, and after one failure nothing more is sent.
type publisher struct {
	conn *conn
	addr adapters.Address
	link *link

	main, bell target
	room       int
	roomAt     time.Time
	full       bool
	rang       bool
	err        error

	sent    []*adapters.Message
	wrapped []byte
	inbox   string // the last ReplyTo, and its queue
	replyTo string
}

func newPublisher(c *conn, a adapters.Address) *publisher {
	return &publisher{conn: c, addr: a, link: c.newLink(), main: c.cfg.target(a.Name), bell: c.cfg.target(a.Name + bellSuffix)}
}

func (p *publisher) Publish(ctx context.Context, batch []adapters.Message) func(context.Context) error {
	now := time.Now()
	if now.Sub(p.roomAt) > roomFor {
		p.room = 0
	}
	several := len(batch) > 1 && p.addr.Kind != adapters.Inbox
	for len(batch) > 0 && !p.full && p.err == nil {
		n := len(batch)
		if several {
			n = min(n, max(p.room, 1))
		}
		p.err = p.send(ctx, batch[:n], now, several)
		batch = batch[n:]
	}
	if err := p.err; err != nil {
		return func(context.Context) error { return err }
	}
	for i := range batch {
		batch[i].Err = ErrFull
	}
	if p.inbox != "" {
		p.conn.expectReply(p.inbox)
	}
	return nil
}

// send puts the messages in one exchange, and with measure learns the room left.
func (p *publisher) send(ctx context.Context, batch []adapters.Message, now time.Time, measure bool) error {
	defer func() { clear(p.sent); p.sent = p.sent[:0] }()
	delayed := false
	if !p.rang && slices.ContainsFunc(batch, func(m adapters.Message) bool { return p.delays(&m) }) {
		// Receivers skip the ladder until the first ring, and we may die before the one below.
		if err := p.link.ring(ctx, p.bell); err != nil {
			return err
		}
		p.rang = true
	}
	for i := range batch {
		m := &batch[i]
		to, err := p.route(m)
		if m.Err = err; err != nil {
			continue
		}
		data, err := p.wrap(m, now)
		if m.Err = err; err == nil {
			p.link.askPut(to, data)
			p.sent = append(p.sent, m)
			delayed = delayed || p.delays(m)
		}
	}
	if cap(p.wrapped) > readBuffer {
		p.wrapped = nil
	}
	if delayed {
		p.link.askBell(p.bell)
	}
	if measure {
		p.link.ask(p.main, opStatus)
	}
	p.room -= len(p.sent)

	return p.link.exchange(ctx, func() error {
		for _, m := range p.sent {
			pos, err := p.link.readPut()
			if err != nil {
				return err
			}
			p.record(m, pos)
		}
		if delayed {
			if err := p.link.readBell(); err != nil {
				return err
			}
		}
		if !measure {
			return nil
		}
		st, err := p.link.readStatus()
		p.room, p.roomAt = st.room(), time.Now()
		return err
	})
}

func (p *publisher) delays(m *adapters.Message) bool {
	return m.Delay > 0 && p.addr.Kind == adapters.Queue
}

// route returns m's queue. A plain caller may have named a bad one for its reply.
func (p *publisher) route(m *adapters.Message) (target, error) {
	switch {
	case p.addr.Kind == adapters.Inbox:
		if m.Name != p.addr.Name {
			p.addr.Name, p.main = m.Name, p.conn.cfg.target(m.Name)
		}
		return p.main, checkName(m.Name, maxName)
	case p.delays(m):
		return p.conn.cfg.target(rungName(p.addr.Name, rungFor(m.Delay))), nil
	}
	return p.main, nil
}

// wrap returns what the server is to store, which is valid until the next call.
func (p *publisher) wrap(m *adapters.Message, now time.Time) ([]byte, error) {
	limit := p.conn.cfg.MaxMessageSize
	if len(m.Body) > limit {
		return nil, tooLarge(len(m.Body), limit)
	}
	hasNUL := bytes.IndexByte(m.Body, 0) >= 0
	if !hasNUL && !envelope.Needed(m) {
		return m.Body, nil
	}
	wire := *m
	if p.addr.Kind == adapters.Service && m.ReplyTo != "" {
		if m.ReplyTo != p.inbox {
			p.inbox, p.replyTo = m.ReplyTo, replyQueue(m.ReplyTo)
		}
		wire.ReplyTo, wire.CorrelationID = p.replyTo, p.inbox+m.CorrelationID
	}
	p.wrapped = envelope.Append(p.wrapped[:0], &wire, now, hasNUL)
	if line := bytes.IndexByte(p.wrapped, '\n'); line >= envelope.MaxLine {
		return nil, fmt.Errorf("%w: its headers take %d bytes and the limit is %d", adapters.ErrTooLarge, line, envelope.MaxLine)
	}
	if len(p.wrapped) > limit {
		return nil, tooLarge(len(p.wrapped), limit)
	}
	return p.wrapped, nil
}

// record notes the slot that m was given, which is 0 if its queue is full.
func (p *publisher) record(m *adapters.Message, pos int) {
	switch {
	case pos > 0:
		if !p.delays(m) {
			m.Position = uint64(pos)
		}
	case p.addr.Kind == adapters.Inbox: // waiting for one caller would hold up the rest
		p.conn.notify(adapters.Notice{Kind: adapters.Dropped, Name: m.Name, Count: 1, Err: ErrFull})
	default:
		m.Err, p.full = ErrFull, true
	}
}

func (p *publisher) Close(context.Context) error {
	p.link.close()
	return nil
}
