package chanmqtest

import (
	"testing"
	"time"

	"github.com/chanmq/chanmq/internal/servers"
)

// NATS starts a nats-server without JetStream, inside this process. Its URL is a nats:// one.
func NATS(t testing.TB) *Server {
	t.Helper()
	server, err := servers.StartNATS()
	own(t, server, err)
	return &Server{t: t, backend: newProxied(t, server, scheme("nats")), fresh: NATS}
}

// JetStream starts a nats-server that stores streams in files, inside this process. Its URL is a jetstream:// one.
func JetStream(t testing.TB) *Server {
	t.Helper()
	server, err := servers.StartJetStream()
	own(t, server, err)
	return &Server{t: t, backend: newProxied(t, server, scheme("jetstream")), fresh: JetStream}
}

// NSQ starts an nsqd inside this process. Its URL is an nsq:// one.
func NSQ(t testing.TB) *Server {
	t.Helper()
	server, err := servers.StartNSQD()
	own(t, server, err)
	return &Server{t: t, backend: nsqBackend{newProxied(t, server, scheme("nsq"))}, fresh: NSQ}
}

type nsqBackend struct{ *proxied }

func (b nsqBackend) Stop() error {
	defer time.AfterFunc(servers.NSQDStopGrace, b.Cut).Stop()
	return b.proxied.Stop()
}
