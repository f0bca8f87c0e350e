package nsqmq

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chanmq/chanmq/bind"
)

func TestStoppingOneNSQDUnderLoadLosesNothing(t *testing.T) {
	c := startCluster(t)
	daemons := []daemon{c.add(), c.add(), c.add()}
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
	busy := daemons[slices.IndexFunc(daemons, func(d daemon) bool { return d.channel("orders", "chanmq").MessageCount > 0 })]
	check(t, busy.Stop())
	flows()
	check(t, busy.Start()) // what it had stored comes back with it
	flows()
	enough.Store(true)
	sending.Wait()
	eventually(t, "every confirmed message arrives", func() bool { return has(1, sent.Load()) })
}
