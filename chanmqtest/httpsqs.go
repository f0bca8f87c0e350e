package chanmqtest

import (
	"os"
	"testing"
	"time"

	"github.com/chanmq/chanmq/internal/httpsqsd"
	"github.com/chanmq/chanmq/internal/servers"
)

// HTTPSQS starts, inside this process, a server that speaks the protocol of HTTPSQS 1.7. Its URL is an httpsqs:// one,
// with a password.
//
// If the environment variable CHANMQ_HTTPSQS holds the path of a real httpsqs executable, that is run instead.
func HTTPSQS(t testing.TB) *Server {
	t.Helper()
	port, err := servers.ReservePort()
	must(t, err)
	t.Cleanup(port.Release)

	opts := httpsqsd.Options{Addr: port.Addr(), Password: "secret", Dir: t.TempDir()}
	urlFor := func(addr string) string { return "httpsqs://:" + opts.Password + "@" + addr }
	if path := os.Getenv("CHANMQ_HTTPSQS"); path != "" {
		server, err := httpsqsd.NewProgram(path, opts)
		own(t, server, err)
		return &Server{t: t, backend: stopsWhenIdle{newProxied(t, server, urlFor)}, fresh: HTTPSQS}
	}
	server, err := httpsqsd.New(opts)
	own(t, server, err)
	return &Server{t: t, backend: newProxied(t, server, urlFor), fresh: HTTPSQS}
}

// stopsWhenIdle holds back traffic before a stop, since the real server hangs if it is signalled during a request.
type stopsWhenIdle struct{ *proxied }

func (s stopsWhenIdle) Stop() error {
	s.Freeze()
	defer s.Thaw()
	defer s.Cut()
	time.Sleep(500 * time.Millisecond) // for the requests that it has been sent
	return s.proxied.Stop()
}
