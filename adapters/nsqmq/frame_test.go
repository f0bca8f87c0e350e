package nsqmq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
)

func frameHead(kind int32, size uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, size+4), uint32(kind))
}

func framed(kind int32, data string) []byte {
	return append(frameHead(kind, uint32(len(data))), data...)
}

func messageFrame(body string) []byte {
	return framed(nsq.FrameTypeMessage, "\x00\x00\x00\x00\x00\x00\x00\x09\x00\x020123456789abcdef"+body)
}

// agreesWithGoNSQ reads frames until one fails, and compares each with go-nsq's.
func agreesWithGoNSQ(t *testing.T, data []byte, wrap func(io.Reader) io.Reader) (frames int) {
	ours := frameReader{src: wrap(bytes.NewReader(data)), maxBody: minReceiveLimit}
	theirs := bytes.NewReader(data)
	for f := new(frame); ours.next(f) == nil; frames++ {
		kind, payload, err := nsq.ReadUnpackedResponse(theirs)
		if err != nil || kind != f.kind {
			t.Fatalf("frame %d has type %d; go-nsq says %d, %v", frames, f.kind, kind, err)
		}
		if kind != nsq.FrameTypeMessage {
			if !bytes.Equal(f.text, payload) {
				t.Fatalf("frame %d says %q, want %q", frames, f.text, payload)
			}
			limits{}.learn(refusal(f.text).classify())
			continue
		}
		m, err := nsq.DecodeMessage(payload)
		if err != nil || m.ID != f.id || m.Timestamp != f.stamp || m.Attempts != f.attempts || !bytes.Equal(m.Body, f.body) {
			t.Fatalf("frame %d differs from go-nsq's (%v)", frames, err)
		}
	}
	return frames
}

var readers = []func(io.Reader) io.Reader{func(r io.Reader) io.Reader { return r }, iotest.HalfReader, iotest.DataErrReader}

func TestFramesOfEverySize(t *testing.T) {
	var data []byte
	sizes := []int{0, 1, smallBuffer - 40, smallBuffer, smallBuffer + 1, 7, largeBuffer, 3*bodyStep + 1, 300, 300}
	for _, size := range sizes {
		body := strings.Repeat("abcdefg", size/7+1)[:size]
		data = slices.Concat(data, messageFrame(body), framed(nsq.FrameTypeResponse, "OK"))
	}
	for i, wrap := range readers {
		if n := agreesWithGoNSQ(t, data, wrap); n != 2*len(sizes) {
			t.Errorf("reader %d gave %d frames, want %d", i, n, 2*len(sizes))
		}
	}
}

func TestBodiesThatShareAnAllocationStayApart(t *testing.T) {
	var data []byte
	var want []string
	for i := range 1000 {
		want = append(want, strings.Repeat(string(rune('a'+i%26)), i%300))
		data = append(data, messageFrame(want[i])...)
	}
	r := frameReader{src: bytes.NewReader(data), maxBody: minReceiveLimit}
	frames := make([]frame, len(want))
	for i := range frames {
		check(t, r.next(&frames[i]))
	}
	for i, f := range frames {
		if string(f.body) != want[i] {
			t.Fatalf("body %d is %q", i, f.body)
		}
		_ = append(f.body, '!') // must not reach the next
	}
}

func TestBadFramesAllocateLittle(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"huge message":    {frameHead(nsq.FrameTypeMessage, 1<<31), adapters.ErrTooLarge},
		"huge response":   {frameHead(nsq.FrameTypeResponse, 1<<30), errProtocol},
		"short message":   {framed(nsq.FrameTypeMessage, "tiny"), errProtocol},
		"unknown type":    {framed(9, "OK"), errProtocol},
		"no size":         {make([]byte, frameHeader), errProtocol},
		"HTTP":            {[]byte("HTTP/1.1 400 Bad Request\r\n"), errProtocol},
		"newline in ID":   {bytes.Replace(messageFrame("x"), []byte("a"), []byte("\n"), 1), errProtocol},
		"body never sent": {append(frameHead(nsq.FrameTypeMessage, minReceiveLimit), make([]byte, messageHeader)...), io.EOF},
	} {
		r := frameReader{src: bytes.NewReader(c.data), maxBody: minReceiveLimit}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := r.next(new(frame))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || allocated > 2*bodyStep {
			t.Errorf("%s: %v after allocating %d bytes; want %v", name, err, allocated, c.want)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(framed(nsq.FrameTypeResponse, heartbeat), messageFrame("body"), messageFrame("")))
	f.Add(framed(nsq.FrameTypeError, "E_BAD_MESSAGE MPUB message too big 9 > 5"))
	f.Add(messageFrame(strings.Repeat("x", smallBuffer+1)))
	f.Add(frameHead(nsq.FrameTypeMessage, 1<<31))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole := agreesWithGoNSQ(t, data, readers[0])
		if split := agreesWithGoNSQ(t, data, iotest.OneByteReader); split != whole {
			t.Fatalf("%d frames a byte at a time, and %d at once", split, whole)
		}
	})
}

func TestBatchesMatchGoNSQ(t *testing.T) {
	w := newBatchWriter(limits{message: 10, body: 18, delay: time.Minute})
	var want []byte
	multi := func(topic string, bodies ...string) {
		var raw [][]byte
		for _, body := range bodies {
			m := saying(body)
			check(t, w.add(topic, &m))
			raw = append(raw, m.Body)
		}
		command, err := nsq.MultiPublish(topic, raw)
		check(t, err)
		want = append(want, wire(command)...)
	}
	deferred := func(asked, given time.Duration) {
		check(t, w.add("a", &adapters.Message{Body: []byte("later"), Delay: asked}))
		want = append(want, wire(nsq.DeferredPublish("a", given, []byte("later")))...)
	}
	multi("a", "123", "456") // exactly the largest body
	multi("a", "7")
	wantError(t, w.add("a", &adapters.Message{Body: make([]byte, 11)}), adapters.ErrTooLarge, "11 bytes")
	multi("b", "8")
	deferred(time.Microsecond, time.Millisecond)
	deferred(24*time.Hour, time.Minute)
	multi("b", "0123456789")
	if w.seal(); !bytes.Equal(w.buf, want) || w.commands != 6 {
		t.Errorf("wrote %d commands:\n%q, want 6:\n%q", w.commands, w.buf, want)
	}
}
