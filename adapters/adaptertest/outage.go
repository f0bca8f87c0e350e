package adaptertest

import (
	"sync"
)

// An outage stops a broker once for all the tests that ask, because a restart
// can take ten seconds.
type outage struct {
	arrived, finished sync.WaitGroup
	down, up          chan struct{}
	wanted            chan struct{}
	want              func()
}

func newOutage() *outage {
	o := &outage{down: make(chan struct{}), up: make(chan struct{}), wanted: make(chan struct{})}
	o.want = sync.OnceFunc(func() { close(o.wanted) })
	return o
}

// conduct waits until every test has asked for the outage or has ended.
func (o *outage) conduct(server Server) {
	defer close(o.up)
	o.arrived.Wait()
	if !isClosed(o.wanted) {
		return
	}
	func() {
		defer close(o.down) // even if Stop fails the stage
		server.Stop()
	}()
	o.finished.Wait()
	server.Start()
}

// A seat is one test's place in an outage.
type seat struct {
	outage         *outage
	arrive, finish func()
}

func (o *outage) join() *seat {
	o.arrived.Add(1)
	o.finished.Add(1)
	return &seat{outage: o, arrive: sync.OnceFunc(o.arrived.Done), finish: sync.OnceFunc(o.finished.Done)}
}

func (s *seat) leave() {
	s.arrive()
	s.finish()
}

// whileDown calls f while the broker is stopped, and returns once it has been
// started again. Only tests of the restart stage may call it, once each.
func (e *env) whileDown(f func()) {
	e.seat.outage.want()
	e.seat.arrive()
	<-e.seat.outage.down
	f()
	e.seat.finish()
	<-e.seat.outage.up
}
