package natsmq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

const (
	// A browser asks for at most this many messages at once, and for no more than
	// could fill so many bytes: the server drops a client that it has too much for.
	maxReadAhead      = 64
	maxReadAheadBytes = 16 << 20

	// staleAfter is how long a message that was read ahead is taken to be there.
	staleAfter = time.Second
)

// A browser reads a stream by sequence, so it holds nothing at the server.
type browser struct {
	*conn
	stream, subject string
	next, last      uint64

	ahead  []*storedMessage
	readAt time.Time
	found  int // by the last read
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
	if time.Since(b.readAt) > staleAfter {
		b.ahead, b.found = nil, 0
	}
	if len(b.ahead) == 0 && b.next <= b.last {
		if err := b.readAhead(ctx); err != nil {
			return adapters.Message{}, err
		}
	}
	if len(b.ahead) == 0 {
		b.next = b.last + 1
		return adapters.Message{}, io.EOF
	}
	stored := b.ahead[0]
	b.ahead = b.ahead[1:]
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

// readAhead asks for the next few sequences at once. Those before a gap all bring
// the message after it, so it asks for twice as many as it last found.
func (b *browser) readAhead(ctx context.Context) error {
	width := max(min(2*b.found, maxReadAhead, maxReadAheadBytes/max(b.maxPayload, 1)), 1)
	answers := make([]struct {
		*storedMessage
		err error
	}, min(uint64(width), b.last-b.next+1))
	var asking sync.WaitGroup
	for i := range answers {
		asking.Go(func() { answers[i].storedMessage, answers[i].err = b.get(ctx, b.next+uint64(i)) })
	}
	asking.Wait()

	var ahead []*storedMessage
	next := b.next
	for _, a := range answers {
		if errors.Is(a.err, adapters.ErrGone) || a.err == nil && a.Seq > b.last {
			break
		} else if a.err != nil {
			return a.err
		}
		if a.Seq >= next {
			ahead, next = append(ahead, a.storedMessage), a.Seq+1
		}
	}
	b.ahead, b.found, b.readAt = ahead, len(ahead), time.Now()
	return nil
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
