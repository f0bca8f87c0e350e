package natsmq_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/natsmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/servers"
)

func works(t *testing.T, b adapters.Broker) {
	t.Helper()
	conn := must(tryOpen(t, b))(t)
	in := recv(t, conn, bind.Topic[int]("t"))
	check(t, send(t, conn, bind.Topic[int]("t")).Publish(limited(t), 7))
	expect(t, in, 7)
}

func fails(t *testing.T, b adapters.Broker, want error, hints ...string) {
	t.Helper()
	_, err := tryOpen(t, b)
	refused(t, err, want, hints...)
	if strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("the error shows a secret: %v", err)
	}
}

func parse(t *testing.T, url string) adapters.Broker {
	t.Helper()
	return must(adapters.Parse(url))(t)
}

func writeFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func deadAddress(t *testing.T) string {
	port := must(servers.ReservePort())(t)
	t.Cleanup(port.Release)
	return port.Addr()
}

func TestPassword(t *testing.T) {
	const password = "s3cret/,@ %"
	addr := startServer(t, func(o *server.Options) { o.Username, o.Password = "app", password }).Addr()
	works(t, parse(t, "nats://"+url.UserPassword("app", password).String()+"@"+addr))
	works(t, natsmq.Config{Servers: []string{addr}, User: "app", Password: password})
	fails(t, parse(t, "nats://app:s3cret@"+addr), chanmq.ErrDenied, addr, "password")
	fails(t, natsmq.Config{Servers: []string{addr, deadAddress(t)}, Options: []nats.Option{nats.DontRandomize()}}, chanmq.ErrDenied)
}

func TestToken(t *testing.T) {
	addr := startServer(t, func(o *server.Options) { o.Authorization = "s3cret" }).Addr()
	works(t, parse(t, "nats://s3cret@"+addr))
	works(t, natsmq.Config{Servers: []string{addr}, Token: "s3cret"})
	fails(t, parse(t, "nats://s3cret2@"+addr), chanmq.ErrDenied)
}

func TestNKey(t *testing.T) {
	user, stranger := must(nkeys.CreateUser())(t), must(nkeys.CreateUser())(t)
	public := must(user.PublicKey())(t)
	addr := startServer(t, func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: public}} }).Addr()
	works(t, parse(t, "nats://"+addr+"?nkey="+url.QueryEscape(writeFile(t, must(user.Seed())(t)))))
	fails(t, natsmq.Config{Servers: []string{addr}, NKeyFile: writeFile(t, must(stranger.Seed())(t))}, chanmq.ErrDenied)
	fails(t, natsmq.Config{Servers: []string{addr}, NKeyFile: writeFile(t, []byte("s3cret"))}, chanmq.ErrInvalidConfig, "NKey file")
}

func TestCredentialsFile(t *testing.T) {
	operator, account := must(nkeys.CreateOperator())(t), must(nkeys.CreateAccount())(t)
	accountKey, operatorKey := must(account.PublicKey())(t), must(operator.PublicKey())(t)
	resolver := &server.MemAccResolver{}
	check(t, resolver.Store(accountKey, must(jwt.NewAccountClaims(accountKey).Encode(operator))(t)))
	addr := startServer(t, func(o *server.Options) {
		o.JetStream, o.TrustedKeys, o.AccountResolver = false, []string{operatorKey}, resolver
	}).Addr()
	credentials := func(issuer nkeys.KeyPair) string {
		user := must(nkeys.CreateUser())(t)
		token := must(jwt.NewUserClaims(must(user.PublicKey())(t)).Encode(issuer))(t)
		return writeFile(t, must(jwt.FormatUserConfig(token, must(user.Seed())(t)))(t))
	}
	works(t, parse(t, "nats://"+addr+"?creds="+url.QueryEscape(credentials(account))))
	fails(t, natsmq.Config{Servers: []string{addr}, CredentialsFile: credentials(must(nkeys.CreateAccount())(t))}, chanmq.ErrDenied)
	fails(t, natsmq.Config{Servers: []string{addr}, CredentialsFile: filepath.Join(t.TempDir(), "absent")}, chanmq.ErrInvalidConfig, "absent")
}

func TestTLS(t *testing.T) {
	certs := must(servers.NewCerts(t.TempDir()))(t)
	addr := startServer(t, func(o *server.Options) { o.TLSConfig, o.TLSTimeout = certs.ServerTLS(), patience.Seconds() }).Addr()
	works(t, natsmq.Config{Servers: []string{addr}, TLS: certs.ClientTLS()})
	works(t, parse(t, "jetstream://"+addr+"?tls_ca="+url.QueryEscape(certs.CAFile)))
	fails(t, parse(t, "nats://"+addr), chanmq.ErrDenied, "certificate is not trusted")

	otherName := certs.ClientTLS()
	otherName.ServerName = "other.test"
	fails(t, natsmq.Config{Servers: []string{addr}, TLS: otherName}, chanmq.ErrDenied, "other.test")
	fails(t, parse(t, "nats://app:s3cret@"+startServer(t).Addr()+"?tls=true"), chanmq.ErrInvalidConfig, "does not offer")
}

func TestMutualTLS(t *testing.T) {
	certs := must(servers.NewCerts(t.TempDir()))(t)
	addr := startServer(t, func(o *server.Options) {
		o.TLSConfig, o.TLSVerify, o.TLSTimeout = certs.ServerTLS(), true, patience.Seconds()
		o.TLSConfig.ClientAuth = tls.RequireAndVerifyClientCert
	}).Addr()
	works(t, natsmq.Config{Servers: []string{addr}, TLS: certs.MutualTLS()})
	files := url.Values{"tls_ca": {certs.CAFile}, "tls_cert": {certs.ClientCertFile}, "tls_key": {certs.ClientKeyFile}}
	works(t, parse(t, "nats://"+addr+"?"+files.Encode()))
	for range 20 { // the server's alert races with our first write
		fails(t, natsmq.Config{Servers: []string{addr}, TLS: certs.ClientTLS()}, chanmq.ErrDenied, "certificate")
	}
}

// A redirect dials one address, whatever it is asked for.
type redirect struct {
	to    string
	asked atomic.Value
}

func (r *redirect) Dial(network, address string) (net.Conn, error) {
	r.asked.Store(address)
	return new(net.Dialer).DialContext(context.Background(), network, r.to)
}

func TestOptionsPassThrough(t *testing.T) {
	s := startServer(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "app", Password: "p", Permissions: &server.Permissions{
			Subscribe: &server.SubjectPermission{Allow: []string{"_MINE.>"}},
		}}}
	})
	dialer, unused := &redirect{to: s.Addr()}, deadAddress(t)
	closed := make(chan struct{}, 16)
	works(t, natsmq.Config{Servers: []string{unused}, JetStream: true, Options: []nats.Option{
		nats.SetCustomDialer(dialer), nats.Name("billing"), nats.UserInfo("app", "p"), nats.CustomInboxPrefix("_MINE"),
		nats.ClosedHandler(func(*nats.Conn) { closed <- struct{}{} }),
	}})
	equal(t, "the address given to the dialler", dialer.asked.Load().(string), unused)
	equal(t, "the client's name", must(s.Server().Connz(nil))(t).Conns[0].Name, "billing")
	check(t, s.Stop())
	next(t, closed)
}

func TestInProcessServer(t *testing.T) {
	works(t, natsmq.Config{Servers: []string{deadAddress(t)}, Options: []nats.Option{nats.InProcessServer(startServer(t).Server())}})
}

func TestWebSocket(t *testing.T) {
	port := must(servers.ReservePort())(t)
	t.Cleanup(port.Release)
	startServer(t, func(o *server.Options) {
		o.Websocket = server.WebsocketOpts{Host: "127.0.0.1", Port: port.Number, NoTLS: true}
	})
	works(t, natsmq.Config{Servers: []string{"ws://" + port.Addr()}, JetStream: true})
}

func TestSeveralServers(t *testing.T) {
	dead := deadAddress(t)
	works(t, parse(t, "nats://"+dead+","+startServer(t).Addr()+","+deadAddress(t)))
	_, err := tryOpen(t, parse(t, "nats://"+dead))
	if err == nil || adapters.Permanent(err) || !strings.Contains(err.Error(), "refused") {
		t.Fatalf("dialling a closed port gave %v", err)
	}
}

func TestPortThatIsNotNATS(t *testing.T) {
	for greeting, hint := range map[string]string{"": "sent no greeting", "220 mail ready\r\n": "another protocol"} {
		l := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		var serving sync.WaitGroup
		serving.Go(func() {
			for c, err := l.Accept(); err == nil; c, err = l.Accept() {
				_, _ = io.WriteString(c, greeting)
				_, _ = io.Copy(io.Discard, c)
				_ = c.Close()
			}
		})
		_, err := tryOpen(t, parse(t, "nats://"+l.Addr().String()+"?timeout=2s"))
		check(t, l.Close())
		serving.Wait()
		if err == nil || adapters.Permanent(err) || !strings.Contains(err.Error(), hint) {
			t.Errorf("after the greeting %q, got %v", greeting, err)
		}
	}
}
