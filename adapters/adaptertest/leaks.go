package adaptertest

import (
	"errors"
	"runtime"
	"time"

	"github.com/chanmq/chanmq/bind"
)

// Promise 11. Every stage ends with a check on goroutines and links as well.
var leakTests = []test{
	{alone, always, closedBindingsLeaveNothingBehind},
	{heavy, always, closeDuringAReconnect},
}

func closedBindingsLeaveNothingBehind(e *env) {
	e.isolate()
	c, work, topic, service := e.connect(), e.work(), bind.Topic[int](newName()), newService()
	binders := []func() (bind.Binding, error){
		func() (bind.Binding, error) { return bind.Recv(e.ctx, c.Conn, work) },
		func() (bind.Binding, error) { return bind.Send(e.ctx, c.Conn, work) },
		func() (bind.Binding, error) { return bind.RecvChan(e.ctx, c.Conn, work, make(chan int)) },
		func() (bind.Binding, error) { return bind.SendChan(e.ctx, c.Conn, work, make(chan int)) },
	}
	if e.has(topics) {
		binders = append(binders, func() (bind.Binding, error) { return bind.Recv(e.ctx, c.Conn, topic) })
	}
	if e.has(services) {
		binders = append(binders,
			func() (bind.Binding, error) { return bind.Serve(e.ctx, c.Conn, service) },
			func() (bind.Binding, error) { return bind.Client(e.ctx, c.Conn, service) })
	}
	cycle := func(times int) {
		for i := range times {
			b, err := binders[i%len(binders)]()
			e.ok(err)
			e.ok(b.Close())
		}
	}

	// The counts take in an embedded broker, so what is left there shows too.
	// A leak in any one kind of binding outgrows what that broker has in passing.
	const passing = 5
	cycle(len(binders))
	goroutines, links := runtime.NumGoroutine(), e.server.Connections()
	cycle(scaled(500))
	equal(e, "Stats.Bindings", c.Stats().Bindings, 0)
	if !within(patience/2, func() bool {
		return runtime.NumGoroutine() <= goroutines+passing && e.server.Connections() <= links
	}) {
		e.Fatalf("goroutines went from %d to %d, and links from %d to %d",
			goroutines, runtime.NumGoroutine(), links, e.server.Connections())
	}
	e.expectUnharmed(c)
}

func closeDuringAReconnect(e *env) {
	const lanes = 10
	e.isolate()
	var addresses [lanes]bind.Address[int]
	for i := range addresses {
		addresses[i] = e.work()
		e.fill(addresses[i], 0, 100)
	}
	for round := range scaled(200) / lanes {
		var (
			clients   [lanes]*client
			receivers [lanes]*bind.Receiver[int]
			closers   []<-chan error
		)
		e.server.SetDelay(0)
		for i, address := range addresses {
			clients[i], receivers[i], _ = ends(e, address)
		}
		e.server.SetDelay(5 * time.Millisecond)
		e.server.Cut()
		for i, c := range clients {
			// Together the lanes and rounds sweep the time that a reconnect takes.
			stop := func() error {
				time.Sleep(time.Duration(i*20+round) * time.Millisecond)
				start := time.Now()
				if _ = c.Close(); time.Since(start) > closeLimit+slack {
					return errors.New("a Close overran its limit")
				}
				return nil
			}
			closers = append(closers, async(stop), async(stop))
		}
		for _, closed := range closers {
			e.ok(next(e, closed))
		}
		for _, r := range receivers {
			rest(e, r.C)
		}
		e.eventually("every link to close", func() bool { return e.server.Connections() == 0 })
	}
	// The proxy may have yet to accept a dial that a Close gave up. It accepts in order.
	e.ok(e.connect().Close())
	e.eventually("every link to close", func() bool { return e.server.Connections() == 0 })
	if within(2*moment, func() bool { return e.server.Connections() > 0 }) {
		e.Error("a link appeared after Close")
	}
}
