package httpsqs_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/httpsqs"
	"github.com/chanmq/chanmq/chanmqtest"
)

// patience bounds every wait, on a machine that may be busy.
const patience = time.Minute

var jobs = adapters.Address{Kind: adapters.Queue, Name: "jobs"}

// A rig is a server, and the means to drive the adapter without the engine.
type rig struct {
	*chanmqtest.Server
	t      *testing.T
	ctx    context.Context
	client *httpsqs.Client // around the proxy

	mu      sync.Mutex
	notices []adapters.Notice
}

func newRig(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	r := &rig{Server: chanmqtest.HTTPSQS(t), t: t, ctx: ctx}
	r.client = r.newClient(r.config(r.DirectURL()))
	return r
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) is(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) eventually(what string, cond func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) config(url string) httpsqs.Config {
	r.t.Helper()
	broker, err := adapters.Parse(url)
	r.ok(err)
	return broker.(httpsqs.Config)
}

func (r *rig) newClient(cfg httpsqs.Config) *httpsqs.Client {
	r.t.Helper()
	client, err := httpsqs.NewClient(cfg)
	r.ok(err)
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// connector stands for one process, which reaches the server through the proxy.
func (r *rig) connector(query string) adapters.Connector {
	r.t.Helper()
	connector, err := r.config(r.URL() + query).Connector()
	r.ok(err)
	return connector
}

func (r *rig) dial(connector adapters.Connector) adapters.Conn {
	r.t.Helper()
	conn, err := connector.Dial(r.ctx, func(n adapters.Notice) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, n)
	})
	r.ok(err)
	r.t.Cleanup(func() { _ = conn.Close(r.ctx) })
	return conn
}

func (r *rig) conn() adapters.Conn { return r.dial(r.connector("")) }

func (r *rig) noticed(kind adapters.NoticeKind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.notices, func(n adapters.Notice) bool { return n.Kind == kind })
}

// publish sends one batch, and returns it with its outcomes.
func (r *rig) publish(conn adapters.Conn, to adapters.Address, batch ...adapters.Message) []adapters.Message {
	r.t.Helper()
	p, err := conn.Publisher(r.ctx, to)
	r.ok(err)
	defer p.Close(r.ctx)
	if wait := p.Publish(r.ctx, batch); wait != nil {
		r.ok(wait(r.ctx))
	}
	return batch
}

// put stores the numbers from first to last in jobs.
func (r *rig) put(first, last int) {
	r.t.Helper()
	for _, body := range numbers(first, last) {
		_, err := r.client.Put(r.ctx, jobs.Name, []byte(body))
		r.ok(err)
	}
}

func (r *rig) unread(queue string) int {
	r.t.Helper()
	st, err := r.client.Status(r.ctx, queue)
	r.ok(err)
	return st.Unread
}

// plain makes a request as any HTTP client would, and returns the reply.
func (r *rig) plain(query, body string) string {
	r.t.Helper()
	cfg := r.config(r.DirectURL())
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Post("http://"+cfg.Addr+"/?auth="+cfg.Password+"&"+query, "text/plain", strings.NewReader(body))
	r.ok(err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	r.ok(err)
	return string(reply)
}

// walk returns a browser that has listed all of jobs.
func (r *rig) walk(conn adapters.Conn) (adapters.Browser, []adapters.Message) {
	r.t.Helper()
	b, err := conn.Browse(r.ctx, jobs)
	r.ok(err)
	var all []adapters.Message
	for {
		m, err := b.Next(r.ctx)
		if errors.Is(err, io.EOF) {
			return b, all
		}
		r.ok(err)
		all = append(all, m)
	}
}

// left returns the bodies that another process finds in jobs.
func (r *rig) left() []string {
	r.t.Helper()
	conn := r.conn()
	defer conn.Close(r.ctx)
	b, all := r.walk(conn)
	r.ok(b.Close(r.ctx))
	return bodies(all)
}

func (r *rig) same(got, want []string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("got %.40q, want %.40q", got, want)
	}
}

// A reader is a subscription that ends the test when it fails.
type reader struct {
	adapters.Subscription
	*rig
	closed bool
}

func (r *rig) subscribe(conn adapters.Conn, from adapters.Address, window int) *reader {
	r.t.Helper()
	sub, err := conn.Subscribe(r.ctx, from)
	r.ok(err)
	s := &reader{Subscription: sub, rig: r}
	r.t.Cleanup(func() { _ = s.close() })
	r.ok(sub.SetWindow(r.ctx, window))
	return s
}

func (s *reader) close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	return s.Close(s.ctx)
}

func (s *reader) take(n int) []adapters.Message {
	s.t.Helper()
	buf := make([]adapters.Message, n)
	for got := 0; got < n; {
		more, err := s.Receive(s.ctx, buf[got:])
		s.ok(err)
		got += more
	}
	return buf
}

// poll returns what arrives within d.
func (s *reader) poll(d time.Duration) ([]adapters.Message, error) {
	ctx, cancel := context.WithTimeout(s.ctx, d)
	defer cancel()
	buf := make([]adapters.Message, 64)
	n, err := s.Receive(ctx, buf)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return buf[:n], err
}

func (s *reader) settle(op adapters.Op, messages ...adapters.Message) {
	s.t.Helper()
	s.ok(s.Settle(s.ctx, outcomes(op, messages...)))
}

func outcomes(op adapters.Op, messages ...adapters.Message) []adapters.Outcome {
	all := make([]adapters.Outcome, len(messages))
	for i, m := range messages {
		all[i] = adapters.Outcome{Token: m.Token, Op: op}
	}
	return all
}

func numbers(first, last int) []string {
	var all []string
	for n := first; n <= last; n++ {
		all = append(all, strconv.Itoa(n))
	}
	return all
}

func messages(bodies []string) []adapters.Message {
	all := make([]adapters.Message, len(bodies))
	for i, body := range bodies {
		all[i].Body = []byte(body)
	}
	return all
}

func bodies(messages []adapters.Message) []string {
	all := make([]string, len(messages))
	for i, m := range messages {
		all[i] = string(m.Body)
	}
	return all
}
