package servers_test

import (
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nsqio/nsq/nsqd"
	"go.uber.org/goleak"

	"github.com/chanmq/chanmq/internal/servers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closeLater(t *testing.T, s servers.Server, err error) {
	t.Helper()
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestLifecycle(t *testing.T) {
	s, err := servers.StartNATS()
	closeLater(t, s, err)
	first := s.Server()
	check(t, s.Start())
	if s.Server() != first {
		t.Error("Start replaced a running server")
	}
	check(t, s.Stop())
	check(t, s.Stop())
	if claim, err := net.ListenPacket("udp", s.Addr()); err == nil {
		claim.Close()
		t.Error("a stopped server gave up the claim on its port")
	}

	check(t, s.Close())
	if _, err := os.Stat(s.Dir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder after Close: %v", err)
	}
	if s.Start() == nil {
		t.Error("a closed server started")
	}
}

func TestAFailedStartSaysWhy(t *testing.T) {
	taken, err := servers.StartNATS()
	closeLater(t, taken, err)
	_, err = servers.StartNATS(func(o *server.Options) { o.Port = taken.Server().Addr().(*net.TCPAddr).Port })
	if err == nil || !strings.Contains(err.Error(), taken.Addr()) {
		t.Fatalf("got %v, want an error that names %s", err, taken.Addr())
	}
}

func TestCertsServeMutualTLS(t *testing.T) {
	certs, err := servers.NewCerts(t.TempDir())
	check(t, err)
	s, err := servers.StartNATS(func(o *server.Options) {
		o.TLSConfig, o.TLSTimeout = certs.ServerTLS(), 30
		o.TLSConfig.ClientAuth = tls.RequireAndVerifyClientCert
	})
	closeLater(t, s, err)
	stranger, err := servers.NewCerts(t.TempDir())
	check(t, err)

	for name, c := range map[string]struct {
		options []nats.Option
		works   bool
	}{
		"config":         {[]nats.Option{nats.Secure(certs.MutualTLS())}, true},
		"files":          {[]nats.Option{nats.RootCAs(certs.CAFile), nats.ClientCert(certs.ClientCertFile, certs.ClientKeyFile)}, true},
		"no certificate": {[]nats.Option{nats.Secure(certs.ClientTLS())}, false},
		"another CA":     {[]nats.Option{nats.Secure(stranger.MutualTLS())}, false},
	} {
		conn, err := nats.Connect(s.Addr(), append(c.options, nats.Timeout(time.Minute))...)
		if (err == nil) != c.works {
			t.Errorf("%s: Connect returned %v", name, err)
		}
		conn.Close()
	}
}

func TestNSQDRegistersWithLookupd(t *testing.T) {
	lookupd, err := servers.StartNSQLookupd()
	closeLater(t, lookupd, err)
	node, err := servers.StartNSQD(func(o *nsqd.Options) { o.NSQLookupdTCPAddresses = []string{lookupd.Addr()} })
	closeLater(t, node, err)
	node.Server().GetTopic("orders")

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	_, port, _ := net.SplitHostPort(node.Addr())
	listed := func() bool {
		reply, err := client.Get("http://" + lookupd.HTTPAddr() + "/lookup?topic=orders")
		check(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		check(t, err)
		return strings.Contains(string(body), `"tcp_port":`+port)
	}
	eventually(t, "nsqd is listed", listed)
	check(t, node.Stop())
	eventually(t, "nsqd is gone", func() bool { return !listed() })
	check(t, node.Start())
	eventually(t, "nsqd is back with its topic", listed)
}
