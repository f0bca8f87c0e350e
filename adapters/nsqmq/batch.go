package nsqmq

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

// batchOverhead is what MPUB adds to a lone message: a count and a size.
const batchOverhead = 8

// limits are what one nsqd accepts.
type limits struct {
	message, body int
	delay         time.Duration
}

// learn returns l lowered to the limit that err reveals, if any. nsqd announces
// none of them, but names the one that a command broke.
func (l limits) learn(err error) limits {
	r, _ := errors.AsType[refusal](err)
	switch n, ok := r.limit(); {
	case !ok:
	case r.says("message too big"):
		l.message = int(min(n, int64(l.message)))
	case r.says("body too big"):
		l.body = int(min(n, int64(l.body)))
	case r.says("DPUB timeout"):
		l.delay = time.Duration(min(n, l.delay.Milliseconds())) * time.Millisecond
	}
	return l
}

// A batchWriter turns messages into as few commands as keep them in order.
type batchWriter struct {
	limits   limits
	buf      []byte
	commands uint64

	topic    string // of the open MPUB, or empty
	sizeAt   int    // where its size goes
	messages uint32
	head     []byte // the envelope of the message being added
}

var batchWriters = sync.Pool{New: func() any { return new(batchWriter) }}

func newBatchWriter(l limits) *batchWriter {
	w, _ := batchWriters.Get().(*batchWriter)
	*w = batchWriter{limits: l, buf: w.buf[:0], head: w.head[:0]}
	return w
}

// add appends m, or says why nsqd would refuse it and close the link.
func (w *batchWriter) add(topic string, m *adapters.Message) error {
	w.head = w.head[:0]
	if envelope.Needed(m) {
		bare := *m
		bare.Body = nil
		w.head = envelope.Append(w.head, &bare, time.Now(), false)
		if len(w.head) > envelope.MaxLine {
			return fmt.Errorf("%w: its headers take %d bytes, and the limit is %d", adapters.ErrTooLarge, len(w.head), envelope.MaxLine)
		}
	}
	size := len(w.head) + len(m.Body)
	if limit := min(w.limits.message, w.limits.body-batchOverhead); size > limit {
		return fmt.Errorf("%w: it takes %d bytes, and the limit is %d; raise nsqd's --max-msg-size and Config.MaxMsgSize",
			adapters.ErrTooLarge, size, limit)
	}

	if m.Delay > 0 {
		w.seal()
		w.begin("DPUB ", topic)
		// Rounded up, or the message would come early and be put off again.
		milli := (min(m.Delay, w.limits.delay) + time.Millisecond - 1).Milliseconds()
		w.buf = append(strconv.AppendInt(append(w.buf, ' '), milli, 10), '\n')
	} else {
		if topic != w.topic || len(w.buf)-w.sizeAt+size > w.limits.body {
			w.seal()
			w.begin("MPUB ", topic)
			w.buf = append(w.buf, '\n')
			w.topic, w.sizeAt, w.messages = topic, len(w.buf), 0
			w.buf = append(w.buf, make([]byte, 8)...)
		}
		w.messages++
	}
	w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(size))
	w.buf = append(append(w.buf, w.head...), m.Body...)
	return nil
}

func (w *batchWriter) begin(verb, topic string) {
	w.buf = append(append(w.buf, verb...), topic...)
	w.commands++
}

// seal completes the open MPUB.
func (w *batchWriter) seal() {
	if w.topic != "" {
		binary.BigEndian.PutUint32(w.buf[w.sizeAt:], uint32(len(w.buf)-w.sizeAt-4))
		binary.BigEndian.PutUint32(w.buf[w.sizeAt+4:], w.messages)
		w.topic = ""
	}
}
