package nsqmq

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/faultproxy"
)

// A member is an nsqd that clients reach through a proxy.
type member struct {
	daemon
	front *faultproxy.Proxy
}

func (c cluster) addMember() (m member) {
	m.daemon = c.add(func(o *nsqd.Options) {
		if m.front == nil {
			m.front = proxyTo(c.t, o.TCPAddress)
		}
		o.BroadcastTCPPort = int(netip.MustParseAddrPort(m.front.Addr()).Port())
	})
	return m
}

// stopCleanly drops the clients and then stops, as nsqd itself does, but waits in
// between. nsqd does not, so its last flush races with deliveries under way.
func (m member) stopCleanly(t *testing.T) {
	m.front.Freeze()
	defer m.front.Thaw()
	m.front.Cut()
	inFlight, still := 0, 0
	eventually(t, "its deliveries end", func() bool {
		c := m.channel("orders", "chanmq")
		if still++; c.ClientCount > 0 || c.InFlightCount != inFlight {
			inFlight, still = c.InFlightCount, 0
		}
		return still > 10
	})
	check(t, m.Stop())
}

func TestStoppingOneNSQDUnderLoadLosesNothing(t *testing.T) {
	c := startCluster(t)
	members := []member{c.addMember(), c.addMember(), c.addMember()}
	config := c.config(50 * time.Millisecond)
	ctx, stop := context.WithCancel(limited(t))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	var mu sync.Mutex
	received := map[int]bool{}
	has := func(first, last int64) bool {
		mu.Lock()
		defer mu.Unlock()
		for n := first; n <= last; n++ {
			if !received[int(n)] {
				return false
			}
		}
		return true
	}
	in, err := bind.Recv(ctx, connect(t, config), orders)
	check(t, err)
	running.Go(func() {
		for m := range in.C {
			mu.Lock()
			received[m.Value.N] = true
			mu.Unlock()
			m.Ack()
		}
	})

	out, err := bind.Send(ctx, connect(t, config), orders)
	check(t, err)
	var sent atomic.Int64
	var enough atomic.Bool
	var sending sync.WaitGroup
	defer sending.Wait()
	defer enough.Store(true)
	sending.Go(func() {
		for !enough.Load() && ctx.Err() == nil {
			for range 200 {
				out.C <- order{int(sent.Add(1))}
			}
			if err := out.Flush(ctx); err != nil {
				t.Error(err)
			}
		}
	})
	flows := func() {
		t.Helper()
		mark := sent.Load() + 3000
		eventually(t, "messages flow", func() bool { return has(mark, mark) })
	}

	flows()
	busy := members[slices.IndexFunc(members, func(m member) bool { return m.channel("orders", "chanmq").MessageCount > 0 })]
	busy.stopCleanly(t)
	flows()
	check(t, busy.Start()) // what it had stored comes back with it
	flows()
	enough.Store(true)
	sending.Wait()
	eventually(t, "every confirmed message arrives", func() bool { return has(1, sent.Load()) })
}
