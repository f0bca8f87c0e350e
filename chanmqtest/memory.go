package chanmqtest

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	_ "github.com/chanmq/chanmq/adapters/memmq" // so that the URLs open
	"github.com/chanmq/chanmq/internal/membroker"
)

// Memory returns an in-memory broker of the test's own. It has the same faults as the real ones but no sockets, so it
// works under testing/synctest. A frozen link is never taken for a dead one.
func Memory(t testing.TB) *Server {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text())
	t.Cleanup(func() { membroker.Forget(name) })
	return &Server{t: t, backend: memory{name, membroker.Named(name)}, fresh: Memory}
}

type memory struct {
	name   string
	broker *membroker.Broker
}

func (m memory) URL() string              { return "mem://" + m.name }
func (m memory) DirectURL() string        { return m.URL() + "?direct" }
func (m memory) Stop() error              { m.broker.SetStopped(true); return nil }
func (m memory) Start() error             { m.broker.SetStopped(false); return nil }
func (m memory) Cut()                     { m.broker.Cut() }
func (m memory) Freeze()                  { m.broker.SetFrozen(true) }
func (m memory) Thaw()                    { m.broker.SetFrozen(false) }
func (m memory) SetDelay(d time.Duration) { m.broker.SetDelay(d) }
func (m memory) Connections() int         { return m.broker.Connections() }
