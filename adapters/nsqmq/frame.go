package nsqmq

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
)

const (
	frameHeader   = 8                    // size and type
	messageHeader = 10 + nsq.MsgIDLength // time, attempts and ID

	smallBuffer = 4 << 10 // also the longest response or error
	largeBuffer = 64 << 10

	// bodyStep is the most that is allocated on a frame's word alone.
	bodyStep = 1 << 20
)

// A frame is a message, a response or an error.
type frame struct {
	kind int32
	text []byte // of a response or error; valid until the next frame is read
	delivery
}

// A delivery is a message as nsqd sends it.
type delivery struct {
	id       nsq.MessageID
	stamp    int64 // when it was published, in Unix nanoseconds by nsqd's clock
	attempts uint16
	body     []byte
}

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// A frameReader parses what nsqd sends. It borrows a large buffer only while its
// link is busy.
type frameReader struct {
	src     io.Reader
	maxBody int

	unread []byte
	slab   []byte // room for the next small bodies
	small  []byte
	large  *[largeBuffer]byte
	busy   bool // the last read brought plenty
}

// parseHeader returns a frame's type and the size of what follows its header.
func parseHeader(header []byte, maxBody int) (kind int32, size int, err error) {
	n := int64(binary.BigEndian.Uint32(header)) - 4
	switch k := int64(binary.BigEndian.Uint32(header[4:])); {
	case k == int64(nsq.FrameTypeResponse) && n >= 0 && n <= smallBuffer:
		return nsq.FrameTypeResponse, int(n), nil
	case k == int64(nsq.FrameTypeError) && n >= 0 && n <= smallBuffer:
		return nsq.FrameTypeError, int(n), nil
	case k != int64(nsq.FrameTypeMessage) || n < messageHeader:
		return 0, 0, errProtocol
	case n-messageHeader > int64(maxBody):
		return 0, 0, fmt.Errorf("%w: it sent a message of %d bytes, and the limit is %d; raise Config.MaxMsgSize",
			adapters.ErrTooLarge, n-messageHeader, maxBody)
	}
	return nsq.FrameTypeMessage, int(n), nil
}

// ready reports whether next can return without reading.
func (r *frameReader) ready() bool {
	return len(r.unread) >= frameHeader && int64(len(r.unread)-4) >= int64(binary.BigEndian.Uint32(r.unread))
}

func (r *frameReader) next(f *frame) error {
	header, err := r.take(frameHeader)
	if err != nil {
		return err
	}
	var size int
	if f.kind, size, err = parseHeader(header, r.maxBody); err != nil {
		return err
	}
	if f.kind != nsq.FrameTypeMessage {
		f.text, err = r.take(size)
		return err
	}
	if header, err = r.take(messageHeader); err != nil {
		return err
	}
	f.stamp = int64(binary.BigEndian.Uint64(header))
	f.attempts = binary.BigEndian.Uint16(header[8:])
	f.id = nsq.MessageID(header[10:])
	if bytes.IndexByte(f.id[:], '\n') >= 0 {
		return errProtocol // it would end the command that quotes it
	}
	f.body, err = r.body(size - messageHeader)
	return err
}

// take returns the next n bytes, at most smallBuffer, in place.
func (r *frameReader) take(n int) ([]byte, error) {
	for len(r.unread) < n {
		buf := r.rewind()
		got, err := r.src.Read(buf[len(r.unread):])
		if got == 0 && err != nil {
			return nil, err
		}
		r.unread, r.busy = buf[:len(r.unread)+got], got >= smallBuffer/2
	}
	data := r.unread[:n]
	r.unread = r.unread[n:]
	return data, nil
}

// rewind moves what is unread to the start of the buffer to read into next.
func (r *frameReader) rewind() []byte {
	if r.small == nil {
		r.small = make([]byte, smallBuffer)
	}
	buf := r.small
	if r.busy {
		if r.large == nil {
			r.large, _ = largeBuffers.Get().(*[largeBuffer]byte)
		}
		buf = r.large[:]
	}
	r.unread = buf[:copy(buf, r.unread)]
	if !r.busy && r.large != nil {
		largeBuffers.Put(r.large)
		r.large = nil
	}
	return buf
}

// body returns a copy of the next n bytes.
func (r *frameReader) body(n int) ([]byte, error) {
	if n <= max(len(r.unread), smallBuffer) {
		data, err := r.take(n)
		return r.keep(data), err
	}
	body := append(make([]byte, 0, min(n, bodyStep)), r.unread...)
	r.unread = nil
	for len(body) < n {
		if len(body) == cap(body) {
			body = slices.Grow(body, min(n-len(body), len(body)))
		}
		end := min(n, cap(body))
		if _, err := io.ReadFull(r.src, body[len(body):end]); err != nil {
			return nil, err
		}
		body = body[:end]
	}
	return body, nil
}

// keep copies data. Small bodies that arrive together share an allocation, of a
// size that costs little if only one of them is kept.
func (r *frameReader) keep(data []byte) []byte {
	n := len(data)
	if n > len(r.slab) {
		if n > smallBuffer/4 || len(r.unread) < n {
			return bytes.Clone(data)
		}
		r.slab = make([]byte, min(n+len(r.unread), smallBuffer))
	}
	kept := r.slab[:n:n]
	r.slab = r.slab[n:]
	copy(kept, data)
	return kept
}
