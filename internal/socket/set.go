// Package socket lets an adapter cut its sockets when a client library will not.
package socket

import (
	"net"
	"sync"
)

// A Set holds the open sockets of one session. The zero value is ready to use.
type Set struct {
	mu   sync.Mutex
	open map[*member]struct{}
	cut  bool
}

// Add returns c as a member that leaves the set when it is closed. After Cut it
// closes c and fails.
func (s *Set) Add(c net.Conn) (net.Conn, error) {
	m := &member{Conn: c, set: s}
	s.mu.Lock()
	cut := s.cut
	if !cut {
		if s.open == nil {
			s.open = map[*member]struct{}{}
		}
		s.open[m] = struct{}{}
	}
	s.mu.Unlock()
	if cut {
		_ = c.Close()
		return nil, net.ErrClosed
	}
	return m, nil
}

// Cut closes every member, now and from now on, which fails any blocked read or
// write.
func (s *Set) Cut() {
	s.mu.Lock()
	open := s.open
	s.open, s.cut = nil, true
	s.mu.Unlock()
	for m := range open {
		_ = m.Conn.Close()
	}
}

type member struct {
	net.Conn
	set *Set
}

func (m *member) Close() error {
	m.set.mu.Lock()
	delete(m.set.open, m)
	m.set.mu.Unlock()
	return m.Conn.Close()
}
