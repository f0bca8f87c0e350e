package rabbitmq_test

import (
	"strings"
	"testing"

	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
	"github.com/chanmq/chanmq/internal/servers"
)

func TestClusterOutlivesANode(t *testing.T) {
	const total = 20_000
	chanmqtest.CheckLeaks(t)
	doomed := startNode(t, func(*servers.RabbitMQConfig) {})
	join := func(c *servers.RabbitMQConfig) { c.Join = doomed }
	second, third := startNode(t, join), startNode(t, join)

	// The clients reach the doomed node first, so it leads the queue too.
	h := &host{T: t, ctx: t.Context(), node: second}
	h.cfg.URL = h.url("guest:guest", strings.Join([]string{doomed.Addr(), second.Addr(), third.Addr()}, ","))
	h.cfg.Queue.Quorum = true
	jobs, sending := bind.Queue[int]("jobs"), h.open()
	s, r := must(bind.Send(h.ctx, sending, jobs))(h), must(bind.Recv(h.ctx, h.open(), jobs))(h)

	killed, flushed := make(chan struct{}), make(chan error, 1)
	go func() {
		for n := range total {
			if n == total*3/4 {
				<-killed
			}
			select {
			case s.C <- n:
			case <-s.Done():
			}
		}
		flushed <- s.Flush(h.ctx)
	}()
	seen := map[int]bool{}
	for len(seen) < total/10 {
		seen[take(h, r)] = true
	}
	doomed.Kill()
	close(killed)
	for len(seen) < total {
		seen[take(h, r)] = true
	}
	check(t, next(t, flushed))
	if sending.Stats().Disconnects == 0 {
		t.Error("the sender was not on the node that was killed")
	}
}
