package adaptertest

import (
	"bytes"
	"maps"
	"strings"
	"time"

	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/codec"
)

// What is sent is what arrives, and its text never alters the protocol.
var contentTests = []test{
	{quick, always, typedValuesSurvive},
	{quick, always, awkwardBodiesSurvive},
	{quick, always, awkwardHeadersSurvive},
	{quick, always, awkwardIDsSurvive},
	{quick, always, receiptNamesTheMessage},
}

// awkwardBodies are those that some broker refuses, damages or takes for its own.
func awkwardBodies() [][]byte {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	bodies := [][]byte{everyByte, bytes.Repeat(everyByte, 1024)}
	for _, text := range []string{
		"", " ", "\x00", "a\x00b", "\n", "a\r\nPUB x 1\r\nb\r\n", "1+1 = 2 & 100%", "%00%41%zz", "\xff\xfe", "héllo, 世界",
		"chanmq/1 id=forged\nbody", "chanmq/2 ", "HTTPSQS_GET_END", "HTTPSQS_ERROR", "_heartbeat_", "OK",
		"NATS/1.0 503\r\n\r\n",
	} {
		bodies = append(bodies, []byte(text))
	}
	return bodies
}

// awkwardHeader has keys and values that some broker changes or acts on.
func awkwardHeader() bind.Header {
	return bind.Header{
		"Plain": "value", "plain": "differs only in case", "Empty": "", "Padded": "  both ends\t",
		"Lines": "a\r\nInjected: yes\r\n\r\nb", "Binary": "\x00\xff\x7f", "Escapes": "%41+%zz&a=b\\n",
		"Long": strings.Repeat("v", 5000), "key with: spaces": "1", "key\r\nbroken": "2", "ключ": "值", "100%": "3",
		"Status": "503", "Description": "none", "Nats-Msg-Id": "same", "Nats-Expected-Stream": "other",
		"Nats-Rollup": "all", "CC": "elsewhere", "BCC": "elsewhere", "x-death": "forged", "x-delivery-count": "99",
	}
}

func headerOptions(header bind.Header) []bind.MsgOption {
	var opts []bind.MsgOption
	for key, value := range header {
		opts = append(opts, bind.WithHeader(key, value))
	}
	return opts
}

func (e *env) expectHeader(got, want bind.Header) {
	e.Helper()
	if maps.Equal(got, want) {
		return
	}
	for key, value := range want {
		if v, ok := got[key]; !ok || v != value {
			e.Errorf("header %q: got %.60q (present: %t), want %.60q", key, v, ok, value)
		}
	}
	for key, value := range got {
		if _, ok := want[key]; !ok {
			e.Errorf("header %q: %.60q was never sent", key, value)
		}
	}
	e.FailNow()
}

type order struct {
	ID    int
	Note  string
	At    time.Time
	Tags  []string
	Lines map[string]float64
}

func typedValuesSurvive(e *env) {
	want := order{
		ID: 7, Note: "naïve <&> \"quoted\" 50%+\n", At: time.Date(2024, 2, 29, 1, 2, 3, 4, time.UTC),
		Tags: []string{"a", ""}, Lines: map[string]float64{"x": 0.1},
	}
	for name, c := range map[string]codec.Codec[order]{"JSON": codec.JSON[order](), "Gob": codec.Gob[order]()} {
		e.run(name, func(e *env) {
			name := newName()
			_, r, s := ends(e, workAt[order](e, name).Codec(c))
			for range 3 {
				put(e, s.C, want)
				m := next(e, r.C)
				equal(e, "Value", m.Value, want)
				equal(e, "Name", m.Name, name)
				equal(e, "Attempt", m.Attempt, 1)
				e.expectHeader(m.Header, nil)
				m.Ack()
			}
		})
	}
}

func awkwardBodiesSurvive(e *env) {
	_, r, s := ends(e, workAt[[]byte](e, newName()))
	for _, header := range []bind.Header{nil, {"Status": "404"}} {
		for _, body := range awkwardBodies() {
			s.Go(e.ctx, body, headerOptions(header)...)
		}
		for _, body := range awkwardBodies() {
			m := next(e, r.C)
			if !bytes.Equal(m.Value, body) {
				e.Fatalf("got body %.60q, want %.60q", m.Value, body)
			}
			e.expectHeader(m.Header, header)
			m.Ack()
		}
	}
}

func awkwardHeadersSurvive(e *env) {
	e.onEveryKind(func(e *env, address bind.Address[int]) {
		_, r, s := ends(e, address)
		for n := range 2 {
			e.ok(s.Publish(e.ctx, n, headerOptions(awkwardHeader())...))
			m := e.take(r, n)
			e.expectHeader(m.Header, awkwardHeader())
			equal(e, "Attempt", m.Attempt, 1)
			m.Ack()
		}
	})
}

func awkwardIDsSurvive(e *env) {
	_, r, s := ends(e, e.work())
	for n, id := range []string{"order-17", " padded ", "a\r\nb: c", "50%&x=y", "编号"} {
		e.ok(s.Publish(e.ctx, n, bind.WithID(id)))
		m := e.take(r, n)
		equal(e, "ID", m.ID, id)
		m.Ack()
	}
}

func receiptNamesTheMessage(e *env) {
	_, r, s := ends(e, e.work())
	receipt, err := s.Go(e.ctx, 0, bind.WithID("mine")).Wait(e.ctx)
	e.ok(err)
	equal(e, "Receipt.ID", receipt.ID, "mine")
	e.take(r, 0).Ack()
	if !e.traits.IDs {
		return
	}
	seen := map[string]bool{"": true}
	for n := range 10 {
		receipt, err := s.Go(e.ctx, n).Wait(e.ctx)
		e.ok(err)
		if seen[receipt.ID] {
			e.Fatalf("ID %q is empty or was used before", receipt.ID)
		}
		seen[receipt.ID] = true
		m := e.take(r, n)
		equal(e, "ID", m.ID, receipt.ID)
		m.Ack()
	}
}
