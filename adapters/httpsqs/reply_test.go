package httpsqs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
)

const (
	okLine       = "HTTP/1.1 200 OK\r\n"
	sampleStatus = `{"name":"a","unread":7}","maxqueue":10,"putpos":3,"putlap":2,"getpos":4,"getlap":1,"unread":9}` + "\n"
	testLimit    = 2 * readBuffer
)

var badReplies = []string{
	"INFO {}\r\n",
	"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
	okLine + "\r\n",
	okLine + "Content-Length: -1\r\n\r\n",
	okLine + "Content-Length: 99999999999999999999999\r\n\r\n",
	okLine + "Content-Length: 0\r\nPos: x\r\n\r\n",
	okLine + "Content-Length: 0\r\nPos: 1000000001\r\n\r\n",
	okLine + "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n",
	okLine + strings.Repeat("A: b\r\n", maxHeaders) + "Content-Length: 0\r\n\r\n",
	okLine + strings.Repeat("A", readBuffer+1),
}

func readerOf(stream []byte) *replyReader {
	return &replyReader{in: bufio.NewReaderSize(bytes.NewReader(stream), readBuffer), limit: testLimit}
}

func TestBadReplies(t *testing.T) {
	for _, stream := range badReplies {
		if _, err := readerOf([]byte(stream)).next(); !errors.Is(err, errProtocol) {
			t.Errorf("%.60q: got %v", stream, err)
		}
	}
}

func TestOversizedReplyIsNotAllocated(t *testing.T) {
	rr := readerOf([]byte(okLine + "Content-Length: 200000000\r\n\r\nthe rest never comes"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r, err := rr.next()
	_, nextErr := rr.next()
	runtime.ReadMemStats(&after)
	if err != nil || r.size != 2e8 || r.body != nil || !errors.Is(nextErr, io.EOF) {
		t.Errorf("got %+v, %v, and then %v", r, err, nextErr)
	}
	if grew := after.TotalAlloc - before.TotalAlloc; grew > 10<<20 {
		t.Errorf("allocated %d bytes", grew)
	}
}

func TestStatusIgnoresTheName(t *testing.T) {
	got, err := parseStatus(reply{body: []byte(sampleStatus)})
	if want := (Status{Capacity: 10, PutPos: 3, PutLap: 2, GetPos: 4, GetLap: 1, Unread: 9}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzReply(f *testing.F) {
	for _, stream := range badReplies[:8] {
		f.Add([]byte(stream))
	}
	f.Add([]byte(okLine + "Pos: 7\r\nContent-Length: 14\r\n\r\nHTTPSQS_PUT_OK" + okLine + "content-length:0\n\n"))
	f.Add([]byte(okLine + "Content-Length: 2000000000\r\n\r\nx"))
	f.Add([]byte(okLine + "Content-Length: 20000\r\n\r\nx"))
	f.Add([]byte(sampleStatus))
	f.Add([]byte("removed/1 held 17 00c0ffee"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		rr := readerOf(stream)
		for r, err := rr.next(); err == nil; r, err = rr.next() {
			if r.pos < 0 || r.pos > maxSlots || len(r.body) != r.size && (r.body != nil || r.size <= testLimit) {
				t.Fatalf("got slot %d and %d of %d bytes", r.pos, len(r.body), r.size)
			}
		}
		if cap(rr.large) > 2*testLimit {
			t.Fatalf("allocated %d bytes", cap(rr.large))
		}
		if st, err := parseStatus(reply{body: stream}); err == nil && st.Unread > 0 {
			last := st.Unread - 1
			if pos := st.pos(last); pos < 1 || pos > st.Capacity || st.offset(pos) != last {
				t.Fatalf("%+v puts its last message in slot %d", st, pos)
			}
		}
		if m := parseMark(stream); m != 0 && parseMark(m.record()) != m {
			t.Fatalf("mark %x does not survive being stored", m)
		}
	})
}
