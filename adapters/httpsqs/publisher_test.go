package httpsqs_test

import (
	"bytes"
	"errors"
	"maps"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

func TestPlainClientReadsOurs(t *testing.T) {
	r := newRig(t)
	conn := r.conn()
	for want, m := range map[string]adapters.Message{
		`{"sum":"1+1, 50%25 张"}`:          {Body: []byte(`{"sum":"1+1, 50%25 张"}`)},
		"\xff\r\n":                        {Body: []byte("\xff\r\n")},
		"chanmq/1 \n":                     {},
		"chanmq/1 base64=1\nYQBi":         {Body: []byte("a\x00b")},
		"chanmq/1 id=7&h.K=a+%26\n1+1 %2": {ID: "7", Header: map[string]string{"K": "a &"}, Body: []byte("1+1 %2")},
	} {
		r.ok(r.publish(conn, jobs, m)[0].Err)
		if got := r.plain("name=jobs&opt=get", ""); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWeReadAPlainClients(t *testing.T) {
	r := newRig(t)
	want := []string{`{"sum":"1+1"}`, "HTTPSQS_GET_END", "HTTPSQS_AUTH_FAILED", "by query", ""}
	for _, text := range want[:3] {
		r.plain("name=jobs&opt=put", url.QueryEscape(text))
	}
	r.plain("name=jobs&opt=put&data=by+query", "")
	r.plain("name=jobs&opt=put&data=", "")
	s := r.subscribe(r.conn(), jobs, 10)
	got := s.take(len(want))
	r.same(bodies(got), want)
	s.settle(adapters.Ack, got[len(got)-2])
	r.ok(s.close()) // which moves the first three aside
	r.same(r.left(), append(want[:3], ""))
}

func TestAnyBytesSurvive(t *testing.T) {
	r := newRig(t)
	var every []byte
	for c := range 256 {
		every = append(every, byte(c))
	}
	header := map[string]string{string(every): string(every)}
	sent := messages([]string{
		string(every), string(every[1:]), "", "\x00", "%00", "chanmq/1 id=x\nbody", strings.Repeat(string(every), 4096),
	})
	sent = append(sent, adapters.Message{ID: string(every), Header: header, Body: every})
	conn := r.conn()
	r.publish(conn, jobs, sent...)
	for i, m := range r.subscribe(conn, jobs, 10).take(len(sent)) {
		if want := sent[i]; m.Err != nil || !bytes.Equal(m.Body, want.Body) || m.ID != want.ID || !maps.Equal(m.Header, want.Header) {
			t.Errorf("message %d: got %.40q, %v", i, m.Body, m.Err)
		}
	}
}

func TestOversizedMessageIsRefusedAlone(t *testing.T) {
	r := newRig(t)
	batch := messages([]string{"1", strings.Repeat("x", 1<<20+1), strings.Repeat("\x00", 1<<20), "header", "2"})
	batch[3].Header = map[string]string{"K": strings.Repeat("v", envelope.MaxLine)}
	r.publish(r.dial(r.connector("?max_message_size=1048576")), jobs, batch...)
	for _, m := range batch[1:4] {
		r.is(m.Err, adapters.ErrTooLarge)
	}
	r.same(r.left(), numbers(1, 2))
}

func TestFullQueueKeepsOrder(t *testing.T) {
	r := newRig(t)
	r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 10))
	conn, want := r.conn(), numbers(1, 300)
	first := r.publish(conn, jobs, messages(want)...)
	r.ok(first[9].Err)
	r.is(first[10].Err, adapters.ErrFull)

	s := r.subscribe(conn, jobs, 3)
	received := make(chan []string)
	go func() { // makes room while puts are under way
		var got []string
		for len(got) < len(want) && r.ctx.Err() == nil {
			some, _ := s.poll(patience)
			got = append(got, bodies(some)...)
			_ = s.Settle(r.ctx, outcomes(adapters.Ack, some...))
		}
		received <- got
	}()
	for rest := want[10:]; len(rest) > 0; {
		var again []string
		for _, m := range r.publish(conn, jobs, messages(rest)...) {
			if errors.Is(m.Err, adapters.ErrFull) {
				again = append(again, string(m.Body))
			}
		}
		rest = again
	}
	r.same(<-received, want)
}

func TestWatchNoticesALostLink(t *testing.T) {
	r := newRig(t)
	conn := r.conn()
	r.Cut()
	if err := conn.Watch(r.ctx); r.ctx.Err() != nil || adapters.Permanent(err) {
		t.Errorf("after a cut: %v", err)
	}
	conn = r.dial(r.connector("?timeout=2s"))
	r.Freeze()
	r.is(conn.Watch(r.ctx), os.ErrDeadlineExceeded)
}
