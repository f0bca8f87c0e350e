package natsmq_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/faultproxy"
	"github.com/chanmq/chanmq/internal/servers"
)

// A node has proxies on its client and route ports, so that it can vanish
// without the farewells of a clean shutdown.
type node struct {
	*servers.NATS
	clients *faultproxy.Proxy
	routes  []*faultproxy.Proxy // to and from it
}

func (n *node) kill(t *testing.T) {
	links := append([]*faultproxy.Proxy{n.clients}, n.routes...)
	for _, p := range links {
		p.Freeze()
	}
	for _, p := range links {
		p.Cut()
	}
	check(t, n.Stop())
	for _, p := range links {
		p.Thaw()
	}
}

func startCluster(t *testing.T) []*node {
	proxy := func(port *servers.Port) *faultproxy.Proxy {
		p := must(faultproxy.New(port.Addr()))(t)
		t.Cleanup(func() { p.Close() })
		return p
	}
	reserve := func() *servers.Port {
		port := must(servers.ReservePort())(t)
		t.Cleanup(port.Release)
		return port
	}
	nodes := []*node{{}, {}, {}}
	routePorts, nowhere := []*servers.Port{reserve(), reserve(), reserve()}, reserve()
	for i, n := range nodes {
		var routes []*url.URL
		for j, peer := range nodes {
			if j != i {
				p := proxy(routePorts[j])
				n.routes, peer.routes = append(n.routes, p), append(peer.routes, p)
				routes = append(routes, &url.URL{Scheme: "nats", Host: p.Addr()})
			}
		}
		clientPort := reserve()
		n.clients = proxy(clientPort)
		n.NATS = startServer(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint("n", i), routes
			o.Port, o.ClientAdvertise = clientPort.Number, n.clients.Addr()
			o.Cluster.Name, o.Cluster.Port = "test", routePorts[i].Number
			o.Cluster.Advertise = nowhere.Addr() // gossip must not open routes around the proxies
		})
	}
	eventually(t, "the cluster forms", func() bool {
		return slices.ContainsFunc(nodes, func(n *node) bool { return len(n.Server().JetStreamClusterPeers()) == len(nodes) })
	})
	return nodes
}

func TestClusterLosesANodeUnderLoad(t *testing.T) {
	const stream = "chanmq_queue_q"
	for role, leads := range map[string]func(*server.Server) bool{
		"stream leader":   func(s *server.Server) bool { return s.JetStreamIsStreamLeader("$G", stream) },
		"consumer leader": func(s *server.Server) bool { return s.JetStreamIsConsumerLeader("$G", stream, stream) },
	} {
		t.Run(role, func(t *testing.T) {
			ctx, nodes := limited(t), startCluster(t)
			const settings = "?replicas=3&ack_wait=5s"
			q := bind.Queue[int]("q")
			check(t, recv(t, open(t, "jetstream://"+nodes[0].clients.Addr()+settings), q).Close())
			victim := -1
			eventually(t, "there is a leader", func() bool {
				victim = slices.IndexFunc(nodes, func(n *node) bool { return leads(n.Server()) })
				return victim >= 0
			})

			// One client knows only the victim, and must have learned of the rest.
			// The other keeps its link, and must notice that the leader has gone.
			out, in := nodes[victim], nodes[(victim+1)%3]
			if role == "stream leader" {
				out, in = in, out
			}
			sender := send(t, open(t, "jetstream://"+out.clients.Addr()+settings), q)
			receiver := recv(t, open(t, "jetstream://"+in.clients.Addr()+settings), q)

			const total = 6000
			var (
				seen     [total]atomic.Bool
				distinct atomic.Int64
				workers  sync.WaitGroup
			)
			defer workers.Wait()
			defer receiver.Close()
			workers.Go(func() {
				_ = receiver.Each(1, func(_ context.Context, m *bind.Msg[int]) error { // an early end shows in the count
					if !seen[m.Value].Swap(true) {
						distinct.Add(1)
					}
					return nil
				})
			})
			for n := range total {
				if n == total/3 {
					eventually(t, "messages flow", func() bool { return distinct.Load() > 100 })
				}
				if n == total/2 {
					nodes[victim].kill(t)
				}
				sender.C <- n
			}
			check(t, sender.Flush(ctx))
			eventually(t, "every confirmed message arrives", func() bool { return distinct.Load() == total })
		})
	}
}

func TestClusterChangesAnIdleConsumersLeader(t *testing.T) {
	const stream = "chanmq_topic_t"
	ctx, nodes := limited(t), startCluster(t)
	conn := open(t, "jetstream://"+nodes[0].clients.Addr()+"?replicas=3&heartbeat=1h")
	in := recv(t, conn, bind.Topic[int]("t.a").Group("g"))
	out := send(t, conn, bind.Topic[int]("t.*"))
	nc, js := plain(t, "nats://"+nodes[1].clients.Addr())
	name := next(t, must(js.Stream(ctx, stream))(t).ConsumerNames(ctx).Name())
	// A leader with no follower to hand over to may be elected again.
	eventually(t, "a pull is open and the followers are current", func() bool {
		o := consumerOf(t, js, stream, name)
		return o.NumWaiting > 0 && !slices.ContainsFunc(o.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	})

	before := consumerOf(t, js, stream, name).Cluster.Leader
	must(nc.Request("$JS.API.CONSUMER.LEADER.STEPDOWN."+stream+"."+name, nil, patience))(t)
	eventually(t, "another server leads", func() bool {
		return slices.ContainsFunc(nodes, func(n *node) bool {
			return n.Server().Name() != before && n.Server().JetStreamIsConsumerLeader("$G", stream, name)
		})
	})
	check(t, out.Publish(ctx, 1, bind.WithName("t.a")))
	expect(t, in, 1)
}
