package nsqmq

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
	"github.com/chanmq/chanmq/internal/servers"
)

func startSecure(t *testing.T, clientPolicy string) (daemon, *servers.Certs) {
	certs, err := servers.NewCerts(t.TempDir())
	check(t, err)
	return startNSQD(t, func(o *nsqd.Options) {
		o.TLSCert, o.TLSKey, o.TLSRootCAFile = certs.ServerCertFile, certs.ServerKeyFile, certs.CAFile
		o.TLSRequired, o.TLSClientAuthPolicy = nsqd.TLSRequiredExceptHTTP, clientPolicy
	}), certs
}

// exercise sends and receives through b, and returns how nsqd saw the receiver.
func exercise(t *testing.T, d daemon, b adapters.Broker) nsqd.ClientV2Stats {
	t.Helper()
	s := dial(t, b)
	out, r := s.sender(jobs), s.receiver(jobs, 9)
	check(t, s.Ping(r.ctx))
	for _, body := range []string{"small", strings.Repeat("large", 200_000), "small"} {
		out.send(saying(body))
		r.settle(adapters.Ack, r.expect(body))
	}
	stats, _ := d.channel(jobs.Name, "chanmq").Clients[0].(nsqd.ClientV2Stats)
	check(t, r.close())
	if c := d.channel(jobs.Name, "chanmq"); c.InFlightCount != 0 {
		t.Errorf("Close returned with %d acks unread", c.InFlightCount)
	}
	return stats
}

func TestTLSAndCompression(t *testing.T) {
	plain := startNSQD(t)
	secure, certs := startSecure(t, "")
	for _, compression := range []Compression{"", Snappy, Deflate} {
		for d, config := range map[daemon]*tls.Config{plain: nil, secure: certs.ClientTLS()} {
			t.Run(fmt.Sprintf("%s,tls=%v", compression, config != nil), func(t *testing.T) {
				got := exercise(t, d, Config{NSQDs: []string{d.Addr()}, TLS: config, Compression: compression})
				if got.TLS != (config != nil) || got.Snappy != (compression == Snappy) || got.Deflate != (compression == Deflate) {
					t.Errorf("nsqd saw %+v", got)
				}
			})
		}
	}
}

func TestMutualTLSFromAURL(t *testing.T) {
	d, certs := startSecure(t, "require-verify")
	query := url.Values{"tls_ca": {certs.CAFile}, "tls_cert": {certs.ClientCertFile}, "tls_key": {certs.ClientKeyFile}}
	b, err := adapters.Parse("nsq://" + d.Addr() + "?" + query.Encode())
	check(t, err)
	if !exercise(t, d, b).TLS {
		t.Error("the link is not encrypted")
	}
}

func TestLookupOverTLS(t *testing.T) {
	c := startCluster(t)
	d := c.add()
	certs, err := servers.NewCerts(t.TempDir())
	check(t, err)
	// nsqlookupd has no TLS of its own.
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.lookupd.HTTPAddr()})
	relay.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewUnstartedServer(relay)
	front.TLS, front.Config.ErrorLog = certs.ServerTLS(), log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	addr := front.Listener.Addr().String()

	b, err := adapters.Parse("nsqlookupd://" + addr + "?lookup_tls=true&tls=false&tls_ca=" + url.QueryEscape(certs.CAFile))
	check(t, err)
	exercise(t, d, b)

	_, err = tryDial(t, Config{Lookupds: []string{addr}, LookupTLS: &tls.Config{}})
	wantError(t, err, adapters.ErrDenied, "not trusted")
	_, err = tryDial(t, Config{Lookupds: []string{c.lookupd.HTTPAddr()}, LookupTLS: certs.ClientTLS()})
	wantError(t, err, adapters.ErrInvalidConfig, "does not speak TLS")
}

func TestMismatchesFailAtDial(t *testing.T) {
	plain := startNSQD(t, func(o *nsqd.Options) { o.SnappyEnabled = false })
	secure, certs := startSecure(t, "require-verify")
	misnamed := certs.MutualTLS()
	misnamed.ServerName = "other.example"
	one := func(addr string) []string { return []string{addr} }
	for _, c := range []struct {
		config Config
		kind   error
		words  string
	}{
		{Config{NSQDs: one(secure.Addr())}, adapters.ErrInvalidConfig, "requires TLS"},
		{Config{NSQDs: one(secure.Addr()), TLS: &tls.Config{}}, adapters.ErrDenied, "not trusted"},
		{Config{NSQDs: one(secure.Addr()), TLS: misnamed}, adapters.ErrDenied, "other.example"},
		{Config{NSQDs: one(secure.Addr()), TLS: certs.ClientTLS()}, adapters.ErrDenied, "our certificate"},
		{Config{NSQDs: one(plain.Addr()), TLS: certs.ClientTLS()}, adapters.ErrInvalidConfig, "offers no TLS"},
		{Config{NSQDs: one(plain.Addr()), Compression: Snappy}, adapters.ErrInvalidConfig, "snappy turned off"},
		{Config{NSQDs: one(plain.Addr()), MsgTimeout: 2 * defaultMaxHold}, adapters.ErrInvalidConfig, "msg timeout"},
		{Config{NSQDs: one(plain.HTTPAddr())}, adapters.ErrInvalidConfig, "TCP port"},
		{Config{Lookupds: one(plain.HTTPAddr())}, adapters.ErrInvalidConfig, "does not answer as nsqlookupd"},
		{Config{Lookupds: one(plain.Addr())}, adapters.ErrInvalidConfig, "use nsq://"},
	} {
		_, err := tryDial(t, c.config)
		wantError(t, err, c.kind, c.words)
	}
}

// startGuarded starts an nsqd whose auth server fails while down is set.
func startGuarded(t *testing.T, down *atomic.Bool) daemon {
	grants := map[string]string{
		"admin-secret":  `{"topic":".*","channels":[".*"],"permissions":["publish","subscribe"]}`,
		"writer-secret": `{"topic":"^jobs$","channels":[".*"],"permissions":["publish"]}`,
		"reader-secret": `{"topic":"^jobs$","channels":["^chanmq$"],"permissions":["subscribe"]}`,
	}
	auth := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if grant := grants[r.FormValue("secret")]; grant == "" || down.Load() {
			w.WriteHeader(http.StatusForbidden)
		} else {
			fmt.Fprintf(w, `{"ttl":3600,"identity":"test","authorizations":[%s]}`, grant)
		}
	}))
	t.Cleanup(auth.Close)
	return startNSQD(t, func(o *nsqd.Options) { o.AuthHTTPAddresses = []string{auth.Listener.Addr().String()} })
}

func TestAuth(t *testing.T) {
	var down atomic.Bool
	d := startGuarded(t, &down)
	as := func(secret string) Config { return Config{NSQDs: []string{d.Addr()}, Secret: secret} }
	if !exercise(t, d, as("admin-secret")).Authed {
		t.Error("nsqd saw no AUTH")
	}
	for secret, words := range map[string]string{"": "wants a secret", "hunter2": "check the secret"} {
		_, err := tryDial(t, as(secret))
		if wantError(t, err, adapters.ErrDenied, words); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the secret", err)
		}
	}

	s := dial(t, as("admin-secret"))
	down.Store(true)
	if _, err := s.Publisher(limited(t), jobs); err == nil || adapters.Permanent(err) {
		t.Errorf("with the auth server down, got %v; want an outage", err)
	}
}

func TestWriteOnlyUser(t *testing.T) {
	d := startGuarded(t, new(atomic.Bool))
	dial(t, Config{NSQDs: []string{d.Addr()}, Secret: "writer-secret"}).sender(jobs).send(saying("x"))
	dial(t, Config{NSQDs: []string{d.Addr()}, Secret: "admin-secret"}).receiver(jobs, 1).expect("x")
}

func TestPrintedConfigHidesItsSecret(t *testing.T) {
	c := Config{NSQDs: []string{"here:4150"}, Secret: "hunter2"}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		for _, got := range []string{fmt.Sprintf(verb, c), fmt.Sprintf(verb, &c)} {
			if strings.Contains(got, "hunter2") || !strings.Contains(got, "here:4150") {
				t.Errorf("%s prints %s", verb, got)
			}
		}
	}
}

func TestReadOnlyUser(t *testing.T) {
	d := startGuarded(t, new(atomic.Bool))
	s := dial(t, Config{NSQDs: []string{d.Addr()}, Secret: "reader-secret"})
	d.put(t, jobs.Name, "", 2)

	w := s.walker(jobs)
	check(t, w.Remove(w.ctx, w.rest(2)["0"]))
	check(t, w.close())
	r := s.receiver(jobs, 1)
	if !s.warned("without retries") {
		t.Error("no warning that retries cannot be read")
	}

	wantError(t, s.sender(jobs).try(copyWith("x", record.Record{Attempt: 2})), adapters.ErrDenied, "jobs.chanmq.retry")
	_, err := s.Subscribe(r.ctx, grouped(news, "audit"))
	wantError(t, err, adapters.ErrDenied, `"news" "audit"`)
	r.expect("1")
}
