package chanmqtest

import (
	"testing"
	"time"
)

// Server is a broker that belongs to a test. Its methods are safe for concurrent use. Those that can fail (Stop, Start,
// Restart and Fresh) do so through [testing.T.Fatal], which belongs on the test's own goroutine.
type Server struct {
	t       testing.TB
	backend backend
	fresh   func(testing.TB) *Server
}

// backend is a broker and the links that clients have to it. Each method does what the [Server] method says.
type backend interface {
	URL() string
	DirectURL() string
	Stop() error
	Start() error
	Cut()
	Freeze()
	Thaw()
	SetDelay(time.Duration)
	Connections() int
}

// URL reaches the broker over links that Cut, Freeze and SetDelay act on. It is the same after a restart.
func (s *Server) URL() string { return s.backend.URL() }

// DirectURL reaches the broker around those faults, for the side of a test that should not suffer them.
func (s *Server) DirectURL() string { return s.backend.DirectURL() }

// Fresh returns an empty broker of the same kind, with links of its own, that is cleaned up with t.
//
// On RabbitMQ that is a new virtual host on the same node, which takes milliseconds where a node takes seconds. Stop
// then stops the node for all who share it, until Start or the end of t.
func (s *Server) Fresh(t testing.TB) *Server {
	t.Helper()
	return s.fresh(t)
}

// Stop shuts the broker down cleanly and waits for it. It does nothing to a stopped broker.
//
// A dial to URL still connects and is then closed, as behind a load balancer. A dial to DirectURL is refused.
func (s *Server) Stop() {
	s.t.Helper()
	must(s.t, s.backend.Stop())
}

// Start brings a stopped broker back, with the same URLs and stored data, and returns once it takes clients.
func (s *Server) Start() {
	s.t.Helper()
	must(s.t, s.backend.Start())
}

// Restart is Stop, then Start.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

// Cut closes every link made through URL and discards what was in flight on it. New links work.
func (s *Server) Cut() { s.backend.Cut() }

// Freeze makes the network go silent until Thaw: nothing passes on old links or new, and neither end sees a close.
func (s *Server) Freeze() { s.backend.Freeze() }

// Thaw ends a Freeze and delivers what it held up.
func (s *Server) Thaw() { s.backend.Thaw() }

// SetDelay adds d to each direction of every link, without limiting throughput. Zero removes the delay.
func (s *Server) SetDelay(d time.Duration) { s.backend.SetDelay(d) }

// Connections is the number of open links made through URL. It trails a client's dial or close by a moment.
func (s *Server) Connections() int { return s.backend.Connections() }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("chanmqtest: %v", err)
	}
}
