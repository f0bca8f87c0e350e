package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// script is a socket that yields fixed bytes and passes on what is written.
type script struct {
	net.Conn
	in  io.Reader
	out chan<- []byte
}

func (s script) Read(p []byte) (int, error)    { return s.in.Read(p) }
func (script) Close() error                    { return nil }
func (script) SetReadDeadline(time.Time) error { return nil }

func (s script) Write(p []byte) (int, error) {
	s.out <- bytes.Clone(p)
	return len(p), nil
}

var one = &Lane{id: 1}

func methodFrame(method uint32, args ...byte) []byte {
	frame, start := one.begin(nil, frameMethod)
	return finish(append(binary.BigEndian.AppendUint32(frame, method), args...), start)
}

// delivery returns the frames of a basic.deliver on channel 1.
func delivery(p *Properties, body []byte) []byte {
	published := one.AppendPublish(nil, Route{}, p, body, 4096)
	deliver := methodFrame(basicDeliver, 1, 'c', 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 1, 'k')
	return append(deliver, published[frameLength(published):]...)
}

// play reads a stream to its end, and returns what the library would get.
func play(stream []byte, take func(*Message)) ([]byte, error) {
	c := New(script{in: bytes.NewReader(stream)})
	defer c.Close()
	handlers := Handlers{Delivered: take, Returned: take, Confirmed: func(uint64, bool, bool) {}}
	c.lanes[1] = &Lane{conn: c, id: 1, done: make(chan struct{}), handlers: handlers}
	return io.ReadAll(c)
}

func TestMessagesGoAroundTheLibrary(t *testing.T) {
	props := Properties{
		ContentType: "a", ContentEncoding: "b", Headers: Table{}.Add("k", strings.Repeat("v", 100_000)), Persistent: true, Priority: 3,
		CorrelationID: "c", ReplyTo: "d", Expiration: "5", MessageID: "e", Timestamp: 9, Type: "f", AppID: "g",
	}
	want := Message{Properties: props, Body: bytes.Repeat([]byte{frameEnd}, 10_000), RoutingKey: "k", Consumer: []byte("c"), Tag: 7}
	other := methodFrame(classBasic<<16 | 11)
	var got []Message
	rest, err := play(bytes.Join([][]byte{other, delivery(&props, want.Body), other}, nil), func(m *Message) { got = append(got, *m) })
	if err != nil || !bytes.Equal(rest, bytes.Repeat(other, 2)) {
		t.Errorf("the library got % x, %v", rest, err)
	}
	if !reflect.DeepEqual(got, []Message{want}) {
		t.Errorf("got %.50v", got)
	}
}

func TestSmallMessagesShareBlocksButNoBytes(t *testing.T) {
	const count = 1000
	var stream []byte
	for i := range count {
		id := strconv.Itoa(i)
		stream = append(stream, delivery(&Properties{MessageID: id}, []byte(id+" is the body"))...)
	}
	got := make([]Message, 0, count)
	if _, err := play(stream, func(m *Message) { got = append(got, *m) }); err != nil || len(got) != count {
		t.Fatalf("got %d messages, %v", len(got), err)
	}
	for i, m := range got {
		if id := strconv.Itoa(i); m.MessageID != id || string(append(m.Body, '!')) != id+" is the body!" {
			t.Fatalf("message %d is %q, %q", i, m.MessageID, m.Body)
		}
	}

	var a arena
	allocs := testing.AllocsPerRun(1, func() {
		for range count {
			a.body(256)
			a.text(stream[:24])
		}
	})
	if allocs > count/10 {
		t.Errorf("%d messages took %v allocations", count, allocs)
	}
}

func TestMalformedFrames(t *testing.T) {
	whole := delivery(&Properties{}, []byte("x"))
	for name, stream := range map[string][]byte{
		"another protocol": []byte("HTTP/1.1 400"),
		"a huge frame":     {frameBody, 0, 1, 0xFF, 0xFF, 0xFF, 0xFF},
		"no frame end":     append(bytes.Clone(whole[:len(whole)-1]), 0),
		"a short method":   methodFrame(basicDeliver, 200),
		"a long body":      append(bytes.Clone(whole[:len(whole)-9]), frameBody, 0, 1, 0, 0, 0, 2, 'x', 'y', frameEnd),
	} {
		if _, err := play(stream, func(*Message) { t.Errorf("%s was delivered", name) }); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLaneStaysOutOfTheLibrarysFrames(t *testing.T) {
	written := make(chan []byte, 10)
	c := New(script{out: written})
	defer c.Close()
	l := &Lane{conn: c, id: 1, done: make(chan struct{})}
	c.lanes[1] = l
	ack, closing := l.AppendSettle(nil, 1, false, false), methodFrame(channelClose, 0, 200, 0, 0, 0, 0, 0)

	_, firstErr := c.Write(closing[:9])
	sendErr := l.Send(ack)
	_, secondErr := c.Write(closing[9:])
	if err := errors.Join(firstErr, sendErr, secondErr); err != nil {
		t.Fatal(err)
	}
	if l.Send(ack) == nil {
		t.Error("an ack may follow channel.close")
	}
	var got []byte
	for len(got) < len(ack)+len(closing) {
		got = append(got, <-written...)
	}
	if !bytes.Equal(got, append(ack, closing...)) {
		t.Errorf("got % x", got)
	}
}

func nested(depth int) Field {
	f := Field{'V'}
	for range depth {
		f = appendLong(Field{'A'}, f)
	}
	return f
}

func TestTextStopsAtMaxDepth(t *testing.T) {
	want := strings.Repeat("[", maxDepth) + "null" + strings.Repeat("]", maxDepth)
	if got := nested(5000).Text(); got != want {
		t.Errorf("got %.100s", got)
	}
}

func FuzzRead(f *testing.F) {
	headers := Table{}.Add("k", "v").AddField([]byte("n"), nested(3)).AddField([]byte("d"), Field{'D', 2, 0, 0, 1, 0}).
		AddField([]byte("t"), appendLong(Field{'F'}, Table{}.AddField(nil, Field{'f', 0x7F, 0xC0, 0, 0})))
	f.Add(delivery(&Properties{MessageID: "id", Headers: headers}, []byte("body")))
	f.Add(methodFrame(basicNack, 0, 0, 0, 0, 0, 0, 0, 1, 1))
	f.Add(methodFrame(channelClose, 1, 148, 2, 'n', 'o'))
	f.Fuzz(func(t *testing.T, stream []byte) {
		rest, _ := play(stream, func(m *Message) {
			for _, value := range m.Headers.All() {
				if text := value.Text(); text == "" && (value[0] == 'A' || value[0] == 'F') {
					t.Errorf("% x has no text", value)
				}
			}
			m.Free()
		})
		if len(rest) > len(stream) {
			t.Errorf("%d bytes became %d", len(stream), len(rest))
		}
	})
}
