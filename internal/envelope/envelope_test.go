package envelope

import (
	"bytes"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

var sent = time.UnixMilli(1_700_000_000_000)

func same(a, b *adapters.Message) bool {
	return a.ID == b.ID && a.ReplyTo == b.ReplyTo && a.CorrelationID == b.CorrelationID &&
		maps.Equal(a.Header, b.Header) && bytes.Equal(a.Body, b.Body)
}

func opened(data string, now time.Time) (m adapters.Message) {
	Open(&m, []byte(data), now)
	return m
}

// The golden files are what brokers hold. A change to one needs a new version.
func TestGolden(t *testing.T) {
	for name, m := range map[string]adapters.Message{
		"empty":   {},
		"header":  {ID: "42", Header: map[string]string{"Tenant": "acme"}, Body: []byte(`{"n":1}`)},
		"escapes": {Header: map[string]string{"a=b": "1&2\n% +", "é": "\x00\xff", "": ""}, Body: []byte("body")},
		"request": {ReplyTo: "inbox#ephemeral", CorrelationID: "7z", Timeout: 1500 * time.Millisecond, Body: []byte("ping")},
		"base64":  {ID: "1", Body: []byte("\x00\n\xff+")},
		"nested":  {Body: []byte("chanmq/1 id=inner\nx")},
	} {
		t.Run(name, func(t *testing.T) {
			want, err := os.ReadFile(filepath.Join("testdata", name+".golden"))
			if err != nil {
				t.Fatal(err)
			}
			if !Needed(&m) {
				t.Error("Needed = false")
			}
			if got := Append([]byte("&"), &m, sent, name == "base64"); string(got) != "&"+string(want) {
				t.Errorf("Append = %q, want & and %q", got, want)
			}
			if got := opened(string(want), sent); got.Err != nil || !same(&got, &m) {
				t.Errorf("Open = %+v, want %+v", got, m)
			}
		})
	}
}

func TestPlainBodiesPassUntouched(t *testing.T) {
	for _, body := range []string{`{"n":1}`, "\x00", "chanmq", "chanmq/", "chanmq/1", "chanmq/ x", "chanmq/v1 x", " chanmq/1 \n"} {
		if Needed(&adapters.Message{Body: []byte(body)}) {
			t.Errorf("%q needs an envelope", body)
		}
		if m := opened(body, sent); m.Err != nil || string(m.Body) != body {
			t.Errorf("Open(%q) = %+v", body, m)
		}
	}
}

func TestHandWrittenEnvelopes(t *testing.T) {
	want := adapters.Message{ID: "a b", Body: []byte("aGk=")}
	for _, data := range []string{
		"chanmq/1 id=a+b\r\naGk=", "chanmq/1 id=a b&later=1&&flag\naGk=", "chanmq/1 base64=0&id=a%20b\naGk=",
		"chanmq/1 base64=1&base64=1&id=a+b\nYUdrPQ==\n",
	} {
		if got := opened(data, sent); got.Err != nil || !same(&got, &want) {
			t.Errorf("Open(%q) = %+v", data, got)
		}
	}
}

func TestDamageKeepsTheBytes(t *testing.T) {
	for data, cause := range map[string]string{
		"chanmq/2 id=1\nx":                           "version",
		"chanmq/1 id=1":                              "does not end",
		"chanmq/1 id=1&h.a=%zz\nx":                   "escape",
		"chanmq/1 id=1&timeout=soon\nx":              "timeout is not a number",
		"chanmq/1 id=1&base64=1\n!":                  "not base64",
		magic + strings.Repeat("a", MaxLine) + "\nx": "does not end",
	} {
		m := adapters.Message{ID: "broker's"}
		Open(&m, []byte(data), sent)
		if m.Err == nil || !strings.Contains(m.Err.Error(), cause) {
			t.Errorf("Open(%.40q): error %v, want one about %q", data, m.Err, cause)
		}
		if string(m.Body) != data || m.ID != "broker's" || m.Header != nil {
			t.Errorf("Open(%.40q) changed the message", data)
		}
	}
}

func TestTimeLeft(t *testing.T) {
	request := string(Append(nil, &adapters.Message{Timeout: time.Minute}, sent, false))
	const rounding = time.Millisecond
	for name, c := range map[string]struct{ after, want time.Duration }{
		"queued":       {10 * time.Second, 50*time.Second + rounding},
		"clock behind": {-time.Hour, time.Minute + rounding},
		"just expired": {time.Minute + rounding, -1},
		"long expired": {2 * time.Minute, -time.Minute + rounding},
	} {
		if got := opened(request, sent.Add(c.after)).Timeout; got != c.want {
			t.Errorf("%s: Timeout = %v, want %v", name, got, c.want)
		}
	}
}

func TestAllocations(t *testing.T) {
	m := adapters.Message{
		ID: "a/b", ReplyTo: "inbox", CorrelationID: "1", Timeout: time.Second,
		Header: map[string]string{"Trace Id": "a:b", "b": "c"}, Body: []byte("x"),
	}
	buf := make([]byte, 0, 256)
	if n := testing.AllocsPerRun(100, func() { Append(buf, &m, sent, false) }); n != 0 {
		t.Errorf("Append allocates %v times", n)
	}
	for data, want := range map[string]float64{"plain": 0, "chanmq/1 id=1&corr=2&timeout=3\nx": 1} {
		raw := []byte(data)
		if n := testing.AllocsPerRun(100, func() { Open(&m, raw, sent) }); n > want {
			t.Errorf("Open(%q) allocates %v times, want %v", data, n, want)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("", "", "", []byte(nil), false)
	f.Add("a&b", "k=\n", "%+ \xff@[`{", []byte("chanmq/1 \n"), true)
	f.Fuzz(func(t *testing.T, id, key, value string, body []byte, inBase64 bool) {
		if 3*(3*len(id)+len(key)+len(value)) > MaxLine/2 {
			return
		}
		if got, want := string(appendEscaped(nil, value)), url.QueryEscape(value); got != want {
			t.Fatalf("escaped as %q, want %q", got, want)
		}
		m := adapters.Message{ID: id, ReplyTo: id, CorrelationID: id, Header: map[string]string{key: value}, Body: body}
		data := Append(nil, &m, sent, inBase64)
		if inBase64 && bytes.ContainsFunc(data, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }) {
			t.Fatalf("%q is not ASCII text", data)
		}
		if got := opened(string(data), sent); got.Err != nil || !same(&got, &m) {
			t.Fatalf("%+v came back as %+v", m, got)
		}
	})
}

func FuzzOpen(f *testing.F) {
	for _, seed := range []string{
		"", "plain", "chanmq/1 \n", "chanmq/99 ", "chanmq/1 id=%41&h.a=b&h.a=c\r\nx", "chanmq/1 base64=1\nAA==",
		"chanmq/1 timeout=9223372036854775807&deadline=-9223372036854775808\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		m := opened(data, sent)
		if m.Err != nil || !isEnvelope([]byte(data)) {
			if !same(&m, &adapters.Message{Body: []byte(data)}) {
				t.Fatalf("%q was changed to %+v", data, m)
			}
			return
		}
		if again := opened(string(Append(nil, &m, sent, false)), sent); len(data) < MaxLine/4 && !same(&again, &m) {
			t.Fatalf("a copy of %+v reads as %+v", m, again)
		}
	})
}
