// Package servers runs real brokers on loopback, each with a temporary folder and ports of its own: nats-server, nsqd
// and nsqlookupd inside this process, and RabbitMQ as a child process.
//
// Every server is returned running. Stop is a clean shutdown, Start resumes on the same ports and data, and both do
// nothing when there is nothing to do. Close ends the server for good and removes its folder.
package servers

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// Server is what all the servers have in common. Its methods are safe for concurrent use.
type Server interface {
	// Addr is the host:port that clients dial.
	Addr() string
	Start() error
	Stop() error
	Close() error
}

// patience bounds a start or a stop. It allows for a machine that is busy with other tests.
const patience = 3 * time.Minute

var errClosed = errors.New("the server is closed")

// lifecycle gives a server its folder, its ports and the methods of [Server].
type lifecycle struct {
	name  string
	dir   string
	ports []*Port // the first is for clients
	boot  func() (halt func() error, err error)

	mu     sync.Mutex
	halt   func() error // nil while stopped
	closed bool
}

func newLifecycle(name string, ports int, boot func() (halt func() error, err error)) (*lifecycle, error) {
	dir, err := os.MkdirTemp("", "chanmq-"+name+"-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for %s: %w", name, err)
	}
	l := &lifecycle{name: name, dir: dir, boot: boot}
	for range ports {
		port, err := ReservePort()
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		l.ports = append(l.ports, port)
	}
	return l, nil
}

// started is the last step of a constructor: it returns s running, or closes it.
func started[S Server](s S) (S, error) {
	if err := s.Start(); err != nil {
		var none S
		return none, errors.Join(err, s.Close())
	}
	return s, nil
}

// Addr is the host:port that clients dial.
func (l *lifecycle) Addr() string { return l.ports[0].Addr() }

// Dir is the server's folder.
func (l *lifecycle) Dir() string { return l.dir }

// Start returns once the server takes clients.
func (l *lifecycle) Start() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if l.closed {
		err = errClosed
	} else if l.halt == nil {
		l.halt, err = l.boot()
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", l.name, err)
	}
	return nil
}

// Stop shuts the server down cleanly and waits for it.
func (l *lifecycle) Stop() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopLocked()
}

func (l *lifecycle) stopLocked() error {
	halt := l.halt
	if halt == nil {
		return nil
	}
	l.halt = nil
	if err := halt(); err != nil {
		return fmt.Errorf("stop %s: %w", l.name, err)
	}
	return nil
}

// Close stops the server, frees its ports and removes its folder.
func (l *lifecycle) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	err := l.stopLocked()
	for _, port := range l.ports {
		port.Release()
	}
	return errors.Join(err, os.RemoveAll(l.dir))
}
