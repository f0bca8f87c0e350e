package wire

import (
	"bytes"
	"encoding/binary"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	highWater = 256 << 10 // unwritten bytes at which publishers wait
	maxPooled = 4 << 20
)

// A Buffer is pooled space for frames, so that an idle binding holds none.
type Buffer struct{ Bytes []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Free gives the buffer back.
func (b *Buffer) Free() {
	if b.Bytes = b.Bytes[:0]; cap(b.Bytes) <= maxPooled {
		buffers.Put(b)
	}
}

// Write takes bytes from the library, and never blocks. It queues only whole
// frames, so that a lane's cannot land inside one.
func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return 0, c.err
	}
	if len(c.partial) == 0 && bytes.HasPrefix(p, []byte("AMQP")) {
		c.queue(p)
		return len(p), nil
	}
	rest := append(c.partial, p...) //nolint:gocritic // what is left is stored below
	for len(rest) >= frameHead && len(rest) >= frameLength(rest) {
		frame := rest[:frameLength(rest)]
		c.observe(frame)
		c.queue(frame)
		rest = rest[len(frame):]
	}
	c.partial = rest
	return len(p), nil
}

// observe follows the library's opening and closing of channels.
func (c *Conn) observe(frame []byte) {
	if frame[0] != frameMethod {
		return
	}
	id := binary.BigEndian.Uint16(frame[1:])
	switch binary.BigEndian.Uint32(frame[frameHead:]) {
	case channelOpen:
		c.numbered(id)
	case channelClose:
		if l := c.lanes[id]; l != nil {
			l.end(amqp.ErrClosed)
		}
	}
}

// queue must be called with mu held.
func (c *Conn) queue(frames []byte) {
	if c.pending == nil {
		c.pending = NewBuffer()
		c.wake <- struct{}{} // the writer took the last one before it cleared pending
	}
	c.pending.Bytes = append(c.pending.Bytes, frames...)
}

// full returns nil if there is room, or else a channel to wait on.
func (c *Conn) full() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil || len(c.pending.Bytes) < highWater {
		return nil
	}
	if c.room == nil {
		c.room = make(chan struct{})
	}
	return c.room
}

// writeLoop writes at once whatever is queued. What all channels queue during
// one write goes out in the next.
func (c *Conn) writeLoop() {
	defer close(c.stopped)
	for {
		select {
		case <-c.wake:
		case <-c.done:
			return
		}
		c.mu.Lock()
		frames := c.pending
		if c.room != nil {
			close(c.room)
		}
		c.pending, c.room = nil, nil
		c.mu.Unlock()

		if _, err := c.socket.Write(frames.Bytes); err != nil {
			// A peer that hung up may have said why, and the reader will find that.
			select {
			case <-c.done:
			case <-time.After(time.Second):
				c.fail(err)
			}
			return
		}
		frames.Free()
	}
}
