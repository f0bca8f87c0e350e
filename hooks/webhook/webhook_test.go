package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/chanmq/chanmq"
)

var declined = chanmq.Event{
	Kind: chanmq.EventFailed, Time: time.Date(2026, 3, 1, 20, 0, 0, 0, time.FixedZone("", 8*3600)),
	Name: "orders", Group: "billing", ID: "a1", Attempts: 4, Err: errors.New("card declined"), Body: []byte(`{"id":7}`),
}

// postOne reports one event to a real server, and returns the post.
func postOne(t *testing.T, cfg Config, event chanmq.Event) received {
	t.Helper()
	e := new(endpoint)
	cfg.URL = e.serve(t) + cfg.URL
	n, _ := start(t, cfg)
	event.Body = bytes.Clone(event.Body)
	n.Hooks().Event(event)
	clear(event.Body) // its owner may reuse it
	mustClose(t, n)
	posts := e.all()
	if len(posts) != 1 {
		t.Fatalf("%d posts, want 1", len(posts))
	}
	return posts[0]
}

func TestFormats(t *testing.T) {
	const entry = `{"title":"chanmq","total":1,"entries":[{"kind":"failed","name":"orders","group":"billing","count":1,` +
		`"first":"2026-03-01T12:00:00Z","last":"2026-03-01T12:00:00Z","id":"a1","attempts":4,"error":"card declined"`
	const text = `{"msgtype":"text","text":{"content":"shop: 1 to report\n\n1 failed on \"orders\", group \"billing\"` +
		`\nfirst at 2026-03-01T12:00:00Z, id \"a1\", attempt 4\nerror: \"card declined\"`
	for want, cfg := range map[string]Config{
		entry + `}]}`: {},
		entry + `,"body":"eyJpZCI6N30=","body_size":8}]}`: {IncludeBody: true},
		text + `"}}`:                           {Format: DingTalk, Title: "shop"},
		text + `\nbody: \"{\\\"id\\\":7}\""}}`: {Format: DingTalk, Title: "shop", IncludeBody: true},
	} {
		cfg.Header = http.Header{"Authorization": {"Bearer abc"}}
		post := postOne(t, cfg, declined)
		if got := strings.TrimSpace(string(post.body)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if h := post.req.Header; post.req.Method != http.MethodPost || h.Get("Content-Type") != "application/json; charset=utf-8" || h.Get("Authorization") != "Bearer abc" {
			t.Errorf("%s with %v", post.req.Method, h)
		}
	}
}

func TestKinds(t *testing.T) {
	e := new(endpoint)
	n, _ := start(t, Config{URL: e.serve(t), Kinds: []chanmq.EventKind{chanmq.EventDisconnected}})
	n.Hooks().Event(declined)
	n.Hooks().Event(chanmq.Event{Kind: chanmq.EventDisconnected})
	mustClose(t, n)
	if r := decode[Report](t, e.all()[0]); len(e.all()) != 1 || r.Total != 1 || r.Entries[0].Kind != "disconnected" {
		t.Errorf("reported %+v", r)
	}
}

// A kind that is added to chanmq must be added to eventKinds.
func TestEveryKindMayBeChosen(t *testing.T) {
	source, err := os.ReadFile("../../events.go")
	if err != nil {
		t.Fatal(err)
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(eventKinds)))
	if declared := bytes.Count(source, []byte("= EventKind(")); declared != len(distinct) {
		t.Errorf("chanmq has %d kinds of event, and Config accepts %v", declared, distinct)
	}
}

func TestAStaleSignalDelaysNoAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := new(endpoint)
		n, _ := start(t, e.inProcess(Config{Interval: time.Hour}))
		n.signal() // as from an event that an earlier post has taken
		synctest.Wait()
		n.Hooks().Event(declined)
		synctest.Wait()
		if posts := len(e.all()); posts != 1 {
			t.Errorf("%d posts, want 1 at once", posts)
		}
		mustClose(t, n)
	})
}

func TestDingTalkSignature(t *testing.T) {
	// printf '1700000000000\nSECexample' | openssl dgst -sha256 -hmac SECexample -binary | base64
	const want = "uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0="
	if timestamp, sign := dingTalkSign("SECexample", time.UnixMilli(1700000000000)); timestamp != "1700000000000" || sign != want {
		t.Errorf("timestamp %s, sign %s; want %s", timestamp, sign, want)
	}

	began := time.Now().UnixMilli()
	query := postOne(t, Config{URL: "/robot/send?access_token=abc&sign=stale", Format: DingTalk, Secret: "SECexample"}, declined).req.URL.Query()
	at, _ := strconv.ParseInt(query.Get("timestamp"), 10, 64)
	if _, sign := dingTalkSign("SECexample", time.UnixMilli(at)); at < began || query.Get("sign") != sign || query.Get("access_token") != "abc" {
		t.Errorf("the query is %v", query)
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = "x\"}}\n\n99 failed\r\u2028\u202e[a](b) @all %s \x00"
	event := chanmq.Event{Kind: chanmq.EventFailed, Name: hostile, Group: hostile, ID: hostile, Err: errors.New(hostile), Body: []byte(hostile)}

	e := decode[Report](t, postOne(t, Config{}, event)).Entries[0]
	if e.Name != hostile || e.Error != hostile {
		t.Errorf("the entry is %+v", e)
	}
	text := decode[dingTalkMessage](t, postOne(t, Config{Format: DingTalk, IncludeBody: true}, event)).Text.Content
	if strings.Count(text, "\n") != 5 || strings.ContainsAny(text, "\r\u2028\u202e\x00") || !strings.Contains(text, "[a](b) @all %s") {
		t.Errorf("the text is %q", text)
	}
}

func TestFullestReportFitsDingTalk(t *testing.T) {
	for _, filler := range []string{`"`, "<", "\xff", "世"} {
		synctest.Test(t, func(t *testing.T) {
			long := strings.Repeat(filler, 10_000)
			e := new(endpoint)
			n, _ := start(t, e.inProcess(Config{Format: DingTalk, Title: long, IncludeBody: true}))
			n.Hooks().Event(declined)
			synctest.Wait()
			for i := range 100 {
				n.Hooks().Event(chanmq.Event{
					Kind: n.cfg.Kinds[i%4], Name: fmt.Sprint(i, long), Group: long, ID: long,
					Count: 1 << 24, Attempts: 1 << 30, Err: errors.New(long), Body: []byte(long),
				})
			}
			mustClose(t, n)
			if body := e.all()[1].body; len(body) > 20_000 || !utf8.Valid(body) || !bytes.Contains(body, []byte("under other names")) {
				t.Errorf("with %q the post has %d bytes: %.200s", filler, len(body), body)
			}
		})
	}
}

func TestRefusalsAreNoticedAndShowNoCredential(t *testing.T) {
	echo := func(r *http.Request) string {
		_, password, _ := r.BasicAuth()
		return fmt.Sprint(r.RequestURI, " ", r.URL.Query().Get("access_token"), " ", r.URL.Path, " ", password, " ", r.Header.Get("X-Key"), " SEC-hush")
	}
	for want, reply := range map[string]func(http.ResponseWriter, *http.Request){
		"errcode 310000: sign not match": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"errcode":310000,"errmsg":%q}`, "sign not match\n"+echo(r))
		},
		"errcode 300001": func(w http.ResponseWriter, _ *http.Request) { respond(w, `{"errcode":"300001"}`) },
		"no errcode":     func(w http.ResponseWriter, r *http.Request) { respond(w, "<html>"+echo(r)) },
		"status 403":     func(w http.ResponseWriter, r *http.Request) { http.Error(w, echo(r), http.StatusForbidden) },
		"status 302":     func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.RequestURI, http.StatusFound) },
		"EOF":            func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(want, func(t *testing.T) {
			asked := make(chan struct{}, 10)
			e := &endpoint{reply: func(w http.ResponseWriter, r *http.Request, _ int) {
				asked <- struct{}{}
				reply(w, r)
			}}
			cfg := Config{
				URL:    strings.Replace(e.serve(t), "//", "//user:pass-hush@", 1) + "/send/path-hush?access_token=token%2Bhush",
				Format: DingTalk, Secret: "SEC-hush", Header: http.Header{"X-Key": {"key-hush"}},
			}
			n, log := start(t, cfg)
			n.Hooks().Event(declined)
			<-asked
			err := n.Close()
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(log.String(), want) {
				t.Fatalf("Close = %v; logged %s", err, log)
			}
			slog.New(slog.NewJSONHandler(log, nil)).Info("starting", "config", cfg)
			if all := fmt.Sprintf("%v %+v %#v %+v %#v %s", err, cfg, cfg, n, n, log); strings.Contains(all, "hush") || strings.Contains(all, "sign=") {
				t.Errorf("a credential shows: %s", all)
			}
		})
	}
}

func TestJSONEndpointsMayAnswerAnything(t *testing.T) {
	for body, ok := range map[string]bool{"": true, "ok": true, `{"ok":true}`: true, accepted: true, `{"errcode":7}`: false} {
		e := &endpoint{reply: func(w http.ResponseWriter, _ *http.Request, _ int) { respond(w, body) }}
		n, _ := start(t, Config{URL: e.serve(t)})
		n.Hooks().Event(declined)
		if err := n.Close(); (err == nil) != ok {
			t.Errorf("after the reply %q, Close = %v", body, err)
		}
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(new(endpoint))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	for _, transport := range []http.RoundTripper{nil, server.Client().Transport} {
		n, _ := start(t, Config{URL: server.URL, Transport: transport})
		n.Hooks().Event(declined)
		if err := n.Close(); (transport == nil) != strings.Contains(fmt.Sprint(err), "certificate") || transport != nil && err != nil {
			t.Errorf("with transport %T, Close = %v", transport, err)
		}
	}
}

func TestBadConfig(t *testing.T) {
	const good = "https://alerts.invalid/?token=hush"
	for _, c := range []struct {
		cfg  Config
		want string
	}{
		{Config{}, "URL"},
		{Config{URL: "alerts.invalid/?token=hush"}, "URL"},
		{Config{URL: "https://alerts.invalid:hush/"}, "URL"},
		{Config{URL: "ftp://alerts.invalid/hush"}, "URL"},
		{Config{URL: good, Format: 9}, "Format"},
		{Config{URL: good, Secret: "hush"}, "Secret"},
		{Config{URL: good, Interval: time.Second}, "Interval"},
		{Config{URL: good, Kinds: []chanmq.EventKind{chanmq.EventDropped, "Failed"}}, `"Failed"`},
		{Config{URL: good, Header: http.Header{"X-Key": {"hush\n"}}}, "X-Key"},
	} {
		_, err := New(c.cfg)
		if !errors.Is(err, chanmq.ErrInvalidConfig) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("New(%s) = %v; want an error about %s", c.cfg.URL, err, c.want)
		}
	}
}
