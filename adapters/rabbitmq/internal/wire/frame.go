package wire

import "encoding/binary"

// A frame is its type, channel and size in frameHead bytes, a payload, and
// frameEnd.
const (
	frameMethod    = 1
	frameHeader    = 2
	frameBody      = 3
	frameHeartbeat = 8
	frameEnd       = 0xCE

	frameHead     = 7
	frameOverhead = frameHead + 1
)

// Methods, as class and number.
const (
	classBasic = 60

	connectionClose = 10<<16 | 50
	channelOpen     = 20<<16 | 10
	channelClose    = 20<<16 | 40
	channelCloseOK  = 20<<16 | 41
	basicCancel     = classBasic<<16 | 30
	basicPublish    = classBasic<<16 | 40
	basicReturn     = classBasic<<16 | 50
	basicDeliver    = classBasic<<16 | 60
	basicGet        = classBasic<<16 | 70
	basicGetOK      = classBasic<<16 | 71
	basicGetEmpty   = classBasic<<16 | 72
	basicAck        = classBasic<<16 | 80
	basicNack       = classBasic<<16 | 120
)

// MaxShort is the length limit of names, header keys and properties. The Append
// functions rely on their callers to have checked it.
const MaxShort = 255

// A Route is where a message is published.
type Route struct {
	Exchange, Key string
	Mandatory     bool
}

// AppendPublish appends the frames of one message, cutting its body to fit
// frameMax.
func (l *Lane) AppendPublish(dst []byte, to Route, p *Properties, body []byte, frameMax int) []byte {
	dst, start := l.begin(dst, frameMethod)
	dst = append(binary.BigEndian.AppendUint32(dst, basicPublish), 0, 0)
	dst = appendShort(appendShort(dst, to.Exchange), to.Key)
	dst = finish(append(dst, bit(to.Mandatory)), start)

	dst, start = l.begin(dst, frameHeader)
	dst = binary.BigEndian.AppendUint32(dst, classBasic<<16)
	dst = binary.BigEndian.AppendUint64(dst, uint64(len(body)))
	dst = finish(p.append(dst), start)

	for len(body) > 0 {
		n := min(len(body), frameMax-frameOverhead)
		dst, start = l.begin(dst, frameBody)
		dst, body = finish(append(dst, body[:n]...), start), body[n:]
	}
	return dst
}

// AppendSettle appends an ack, or a nack that requeues, of one delivery or of
// all up to it.
func (l *Lane) AppendSettle(dst []byte, tag uint64, multiple, requeue bool) []byte {
	method := uint32(basicAck)
	if requeue {
		method = basicNack
	}
	dst, start := l.begin(dst, frameMethod)
	dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, method), tag)
	return finish(append(dst, bit(multiple)|bit(requeue)<<1), start)
}

// AppendGet appends a request for one message, which will need settling.
func (l *Lane) AppendGet(dst []byte, queue string) []byte {
	dst, start := l.begin(dst, frameMethod)
	dst = append(binary.BigEndian.AppendUint32(dst, basicGet), 0, 0)
	return finish(append(appendShort(dst, queue), 0), start)
}

// begin appends a frame's head, and returns where its payload starts.
func (l *Lane) begin(dst []byte, kind byte) (_ []byte, start int) {
	dst = append(binary.BigEndian.AppendUint16(append(dst, kind), l.id), 0, 0, 0, 0)
	return dst, len(dst)
}

func finish(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return append(dst, frameEnd)
}

// frameLength is the whole length of the frame that begins with head.
func frameLength(head []byte) int {
	return int(min(binary.BigEndian.Uint32(head[3:]), 1<<30)) + frameOverhead
}

func appendShort[S string | []byte](dst []byte, s S) []byte {
	return append(append(dst, byte(len(s))), s...)
}

func appendLong[S string | ~[]byte](dst []byte, s S) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// A cursor reads a payload. Past the end it yields zeros and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

// number reads an unsigned integer of the given size in bytes.
func (c *cursor) number(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) shortText() []byte { return c.take(c.number(1)) }
func (c *cursor) longText() []byte  { return c.take(c.number(4)) }
