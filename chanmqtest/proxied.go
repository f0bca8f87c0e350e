package chanmqtest

import (
	"testing"

	"github.com/chanmq/chanmq/internal/faultproxy"
	"github.com/chanmq/chanmq/internal/servers"
)

// proxied is the backend of a TCP server behind a fault proxy.
type proxied struct {
	*faultproxy.Proxy
	server servers.Server
	urlFor func(addr string) string
}

// newProxied puts a proxy in front of server until t ends. urlFor turns a host:port into the broker's URL.
func newProxied(t testing.TB, server servers.Server, urlFor func(addr string) string) *proxied {
	t.Helper()
	proxy, err := faultproxy.New(server.Addr())
	must(t, err)
	t.Cleanup(proxy.Close)
	return &proxied{Proxy: proxy, server: server, urlFor: urlFor}
}

func (p *proxied) URL() string       { return p.urlFor(p.Addr()) }
func (p *proxied) DirectURL() string { return p.urlFor(p.server.Addr()) }
func (p *proxied) Stop() error       { return p.server.Stop() }
func (p *proxied) Start() error      { return p.server.Start() }

// own takes the results of starting a server, and closes it when t ends.
func own(t testing.TB, server servers.Server, err error) {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
}

func scheme(name string) func(addr string) string {
	return func(addr string) string { return name + "://" + addr }
}
