package natsmq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// A browser reads a stream by sequence, so it holds nothing at the server.
type browser struct {
	*conn
	stream, subject string
	next, last      uint64
}

type storedMessage struct {
	Subject string
	Seq     uint64
	Hdrs    []byte
	Data    []byte
	Time    time.Time
}

func (c *conn) Browse(ctx context.Context, a adapters.Address) (adapters.Browser, error) {
	if _, err := c.Check(a); err != nil {
		return nil, err
	}
	if a.Kind != adapters.Queue {
		return nil, unsupported("only a queue can be browsed, not %s", a)
	}
	streams, err := c.findStreams(ctx, a)
	if err != nil {
		return nil, err
	}
	b := &browser{conn: c, subject: a.Name, next: 1}
	if len(streams) == 0 {
		return b, nil
	}
	s := streams[0]
	if s.hidden {
		return nil, fmt.Errorf("%w: browsing needs permission to publish to %q and %q",
			adapters.ErrDenied, c.apiSubject("STREAM.NAMES"), c.apiSubject("STREAM.INFO."+s.name()))
	}
	b.stream, b.last = s.name(), s.State.LastSeq
	if !s.isWorkQueue() { // then it may keep what the queue's receivers have finished
		o, err := c.findConsumer(ctx, s, a)
		if err != nil {
			return nil, err
		} else if o != nil {
			b.next = o.AckFloor.Stream + 1
		}
	}
	return b, nil
}

func (b *browser) Next(ctx context.Context) (adapters.Message, error) {
	if b.next > b.last {
		return adapters.Message{}, io.EOF
	}
	stored, err := b.get(ctx, b.next)
	if errors.Is(err, adapters.ErrGone) || err == nil && stored.Seq > b.last {
		b.next = b.last + 1
		return adapters.Message{}, io.EOF
	} else if err != nil {
		return adapters.Message{}, err
	}
	b.next = stored.Seq + 1
	id := b.identify(stored)
	m := adapters.Message{Name: stored.Subject, ID: id, Body: stored.Data, Token: adapters.Token{Seq: stored.Seq, Ref: id}}
	if len(stored.Hdrs) > 0 {
		var header nats.Header
		header, m.Err = nats.DecodeHeadersMsg(stored.Hdrs)
		decodeHeader(&m, header, false)
	}
	return m, nil
}

func (b *browser) identify(m *storedMessage) string {
	return storedID(b.stream, m.Seq, m.Time.UnixNano())
}

// get returns the queue's first message at or after a sequence.
func (b *browser) get(ctx context.Context, from uint64) (*storedMessage, error) {
	found, err := call[struct{ Message storedMessage }](ctx, b.conn, "STREAM.MSG.GET."+b.stream,
		map[string]any{"seq": from, "next_by_subj": b.subject})
	if hasCode(err, codeNoMessage, codeStreamNotFound) {
		return nil, adapters.ErrGone
	} else if err != nil {
		return nil, err
	}
	return &found.Message, nil
}

func (b *browser) Remove(ctx context.Context, t adapters.Token) error {
	// In a stream that was made again, the sequence is another message's.
	stored, err := b.get(ctx, t.Seq)
	if err != nil {
		return err
	}
	if b.identify(stored) != t.Ref {
		return adapters.ErrGone
	}
	_, err = call[struct{}](ctx, b.conn, "STREAM.MSG.DELETE."+b.stream, map[string]any{"seq": t.Seq, "no_erase": true})
	switch failed := hasCode(err, codeDeleteFailed); {
	case hasCode(err, codeNoSequence, codeNoMessage, codeStreamNotFound), failed && strings.Contains(err.Error(), "no message found"):
		return adapters.ErrGone
	case failed && strings.Contains(err.Error(), "not permitted"):
		return fmt.Errorf("%w: stream %q: %w", adapters.ErrDenied, b.stream, err)
	}
	return err
}

func (*browser) Close(context.Context) error { return nil }
