package webhook

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const accepted = `{"errcode":0,"errmsg":"ok"}`

// An endpoint records posts. It is a handler for a real server, and a transport
// for tests under synctest, where there are no sockets.
type endpoint struct {
	reply func(w http.ResponseWriter, r *http.Request, nth int) // nil accepts

	mu    sync.Mutex
	posts []received
}

type received struct {
	at   time.Time
	req  *http.Request
	body []byte
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	e.mu.Lock()
	e.posts = append(e.posts, received{time.Now(), r, body})
	nth := len(e.posts)
	e.mu.Unlock()
	if e.reply != nil {
		e.reply(w, r, nth)
	} else {
		respond(w, accepted)
	}
}

func (e *endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	e.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func respond(w io.Writer, body string) { _, _ = io.WriteString(w, body) }

func (e *endpoint) all() []received {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.posts)
}

// serve starts e on loopback and returns its URL.
func (e *endpoint) serve(t *testing.T) string {
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	return server.URL
}

// inProcess is a Config whose posts reach e without a socket.
func (e *endpoint) inProcess(cfg Config) Config {
	cfg.URL, cfg.Transport = "http://alerts.invalid/", e
	return cfg
}

func decode[T any](t *testing.T, r received) (v T) {
	t.Helper()
	dec := json.NewDecoder(bytes.NewReader(r.body))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&v); err != nil {
		t.Fatalf("%v in %s", err, r.body)
	}
	return v
}

// start returns a Notifier and its log, which may be read once it is closed.
func start(t *testing.T, cfg Config) (*Notifier, *bytes.Buffer) {
	t.Helper()
	log := new(bytes.Buffer)
	cfg.Logger = slog.New(slog.NewTextHandler(log, nil))
	n, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	return n, log
}

func mustClose(t *testing.T, n *Notifier) {
	t.Helper()
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
}

func failure(name string) chanmq.Event {
	return chanmq.Event{Kind: chanmq.EventFailed, Time: time.Now(), Name: name}
}
