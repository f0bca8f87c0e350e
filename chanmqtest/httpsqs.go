package chanmqtest

import (
	"os"
	"testing"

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
	var server servers.Server
	if path := os.Getenv("CHANMQ_HTTPSQS"); path != "" {
		server, err = httpsqsd.NewProgram(path, opts)
	} else {
		server, err = httpsqsd.New(opts)
	}
	own(t, server, err)
	urlFor := func(addr string) string { return "httpsqs://:" + opts.Password + "@" + addr }
	return &Server{t: t, backend: newProxied(t, server, urlFor), fresh: HTTPSQS}
}
