package chanmqtest

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/chanmq/chanmq/internal/servers"
)

// RabbitMQ boots a private node, which shares no files, ports or cookie with any other and dies with the test process.
// Its URL is an amqp:// one for the user guest. Booting takes seconds, so let subtests share a node through
// [Server.Fresh].
//
// It runs the rabbitmq-server whose path is in CHANMQ_RABBITMQ, or else the one on PATH, or else the one that chanmq's
// scripts/test installed. Without one the test is skipped, or fails if CHANMQ_REQUIRE_RABBITMQ is 1.
func RabbitMQ(t testing.TB) *Server {
	t.Helper()
	node, err := servers.StartRabbitMQ()
	if errors.Is(err, servers.ErrNoRabbitMQ) {
		t.Skipf("chanmqtest: %v", err)
	}
	own(t, node, err)
	return vhostServer(t, node, "")
}

func vhostServer(t testing.TB, node *servers.RabbitMQ, vhost string) *Server {
	t.Helper()
	urlFor := func(addr string) string { return "amqp://guest:guest@" + addr + "/" + vhost }
	fresh := func(t testing.TB) *Server {
		t.Helper()
		name := "test-" + rand.Text()
		must(t, node.AddVhost(name))
		t.Cleanup(func() {
			must(t, node.Start()) // the test may have left it stopped
			must(t, node.DeleteVhost(name))
		})
		return vhostServer(t, node, name)
	}
	return &Server{t: t, backend: newProxied(t, node, urlFor), fresh: fresh}
}
