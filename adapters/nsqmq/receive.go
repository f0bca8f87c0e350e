package nsqmq

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"strings"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

func (s *subscription) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		n, err := s.take(buf)
		if err != nil {
			return 0, err
		}
		if n > 0 {
			s.unpacker.unpack(buf[:n], s.address.Name)
			return n, nil
		}
		select {
		case <-s.news:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// take moves as many arrivals to buf as the window allows, still packed.
func (s *subscription) take(buf []adapters.Message) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(buf), s.queue.len())
	if s.stored && !s.stopped {
		n = max(min(n, s.window-s.held.Len()), 0)
	}
	switch {
	case s.err != nil && (s.stored || n == 0):
		return 0, s.err
	case n == 0 && s.quiet():
		s.drained = true
		return 0, io.EOF
	}
	wasFull := s.queue.bytes > pauseBytes
	for i := range n {
		a := s.queue.pop()
		s.unpacker.add(&buf[i], &a.delivery, a.feed.addr)
		if s.stored {
			s.serial++
			buf[i].Token.Seq = s.held.Add(ticket{feed: a.feed, id: a.id, serial: s.serial})
		}
	}
	if wasFull && s.stored {
		s.wakeAt(time.Now())
	}
	return n, nil
}

// An unpacker turns deliveries into messages, with one allocation for all the
// IDs of a batch.
type unpacker struct {
	ids     []byte
	origins []string

	route     route // the last one seen
	routeName string
}

// idSize is that of nsqd's ID, a hyphen and nsqd's timestamp. The ID alone
// repeats across topics, and across nsqds that share a --node-id.
const idSize = nsq.MsgIDLength + 1 + 16

// add does the part of the work that needs d.
func (u *unpacker) add(m *adapters.Message, d *delivery, origin string) {
	m.Body, m.Deliveries = d.body, int(d.attempts)
	var stamp [8]byte
	binary.BigEndian.PutUint64(stamp[:], uint64(d.stamp))
	u.ids = hex.AppendEncode(append(append(u.ids, d.id[:]...), '-'), stamp[:])
	u.origins = append(u.origins, origin)
}

// unpack completes the messages that were added.
func (u *unpacker) unpack(batch []adapters.Message, name string) {
	ids, now := string(u.ids), time.Now()
	for i := range batch {
		m := &batch[i]
		m.Name, m.ID = name, ids[i*idSize:(i+1)*idSize]
		envelope.Open(m, m.Body, now)
		if m.ReplyTo == "" {
			continue
		}
		if r := (route{topic: m.ReplyTo, addr: u.origins[i]}); r != u.route {
			r.topic = strings.Clone(r.topic)
			u.route, u.routeName = r, r.String()
		}
		m.ReplyTo = u.routeName
	}
	u.ids, u.origins = u.ids[:0], u.origins[:0]
	if len(batch) == 1 && cap(u.ids) > smallBuffer { // the burst is over
		u.ids, u.origins = nil, nil
	}
}
