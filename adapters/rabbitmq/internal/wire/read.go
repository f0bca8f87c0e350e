package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxFrame is well above the agreed size, because the broker never splits
	// a message's properties, and adds to them.
	maxFrame = 4 << 20

	// A longer body grows as it arrives, whatever its header claims.
	maxBodyReserve = 16 << 20
)

// Read gives the library the frames that no lane takes.
func (c *Conn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		frame, err := c.readFrame()
		taken := false
		if err == nil {
			taken, err = c.dispatch(frame)
		}
		if err != nil {
			c.fail(err)
			return 0, err
		}
		if !taken {
			c.unread = frame
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// readFrame returns a whole frame, which is valid until the next call.
func (c *Conn) readFrame() ([]byte, error) {
	head, err := c.in.Peek(frameHead)
	if len(head) > 0 && (head[0] < frameMethod || head[0] > frameBody) && head[0] != frameHeartbeat {
		return nil, ErrProtocol
	}
	if err != nil {
		return nil, err
	}
	var frame []byte
	switch length := frameLength(head); {
	case length > maxFrame:
		return nil, fmt.Errorf("%w: it is over %d bytes", ErrProtocol, maxFrame)
	case length > c.in.Size():
		frame = make([]byte, length)
		_, err = io.ReadFull(c.in, frame)
	default:
		if frame, err = c.in.Peek(length); err == nil {
			_, err = c.in.Discard(length)
		}
	}
	if err == nil && frame[len(frame)-1] != frameEnd {
		err = ErrProtocol
	}
	return frame, err
}

// dispatch reports whether a lane took the frame.
func (c *Conn) dispatch(frame []byte) (taken bool, err error) {
	id, in := binary.BigEndian.Uint16(frame[1:]), cursor{rest: frame[frameHead : len(frame)-1]}
	var method uint64
	if frame[0] == frameMethod {
		method = in.number(4)
	}

	c.mu.Lock()
	l := c.lanes[id]
	switch {
	case method == connectionClose:
		c.farewell = closeReason(&in, false)
	case l != nil && method == channelClose:
		l.end(closeReason(&in, true))
		delete(c.lanes, id)
	case l != nil && method == channelCloseOK && l.err != nil:
		delete(c.lanes, id)
	}
	c.mu.Unlock()

	switch {
	case l == nil:
	case frame[0] == frameMethod:
		taken = l.method(method, &in)
	case l.arriving != nil && frame[0] != frameHeartbeat:
		taken = true
		l.content(frame[0], &in)
	}
	if in.short {
		return false, ErrProtocol
	}
	return taken, nil
}

func closeReason(in *cursor, channelOnly bool) error {
	code := int(in.number(2))
	return &amqp.Error{Code: code, Reason: string(in.shortText()), Server: true, Recover: channelOnly}
}

// method reports whether the lane took the method.
func (l *Lane) method(method uint64, in *cursor) bool {
	switch h := &l.handlers; {
	case method == basicDeliver && h.Delivered != nil:
		m := l.expect(h.Delivered)
		m.Consumer = append(m.Consumer, in.shortText()...)
		m.Tag = in.number(8)
		in.take(1) // redelivered
		l.readRoute(in)
	case method == basicGetOK && h.Delivered != nil:
		m := l.expect(h.Delivered)
		m.Tag = in.number(8)
		in.take(1) // redelivered
		l.readRoute(in)
		in.take(4) // message count
	case method == basicReturn && h.Returned != nil:
		l.expect(h.Returned)
		in.take(2) // reply code
		in.shortText()
		l.readRoute(in)
	case (method == basicAck || method == basicNack) && h.Confirmed != nil:
		if tag, flags := in.number(8), in.number(1); !in.short {
			h.Confirmed(tag, flags&1 != 0, method == basicAck)
		}
	case method == basicGetEmpty && h.Empty != nil:
		h.Empty()
	case method == basicCancel && h.Cancelled != nil:
		h.Cancelled()
		return false
	default:
		return false
	}
	return true
}

func (l *Lane) expect(deliver func(*Message)) *Message {
	l.arriving, l.deliver, l.missing = messages.Get().(*Message), deliver, 0
	return l.arriving
}

func (l *Lane) readRoute(in *cursor) {
	in.shortText() // exchange
	l.arriving.RoutingKey = reuse(&l.routingKey, in.shortText())
}

// content adds a header or body frame to the arriving message, and hands it
// over once it is whole.
func (l *Lane) content(kind byte, in *cursor) {
	m := l.arriving
	if kind == frameHeader {
		in.take(4) // class and weight
		l.missing = in.number(8)
		m.read(in, l)
		m.Body = l.conn.arena.body(int(min(l.missing, maxBodyReserve)))
	} else if part := in.rest; uint64(len(part)) <= l.missing {
		m.Body = append(m.Body, part...)
		l.missing -= uint64(len(part))
	} else {
		in.short = true
	}
	if l.missing == 0 && !in.short {
		l.arriving = nil
		l.deliver(m)
	}
}

// reuse returns text as a string, without allocating if it is the same as last.
func reuse(last *string, text []byte) string {
	if *last != string(text) {
		*last = string(text)
	}
	return *last
}

// timedReader reads the socket, and gives up on a silent one.
type timedReader struct{ *Conn }

func (r timedReader) Read(p []byte) (int, error) {
	if d := time.Duration(r.silence.Load()); d > 0 {
		_ = r.socket.SetReadDeadline(time.Now().Add(d)) // a closed socket fails the read itself
	}
	n, err := r.socket.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("no heartbeat from the broker for %v", time.Duration(r.silence.Load()))
	}
	return n, err
}
