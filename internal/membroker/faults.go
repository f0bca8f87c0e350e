package membroker

import (
	"errors"
	"time"
)

var (
	errCut     = errors.New("the link was cut")
	errStopped = errors.New("the broker is stopped")
	errClosed  = errors.New("the connection is closed")
)

// Cut ends every connection that is not direct.
func (b *Broker) Cut() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.conns {
		if !c.opts.Direct {
			c.end(errCut)
		}
	}
}

// SetStopped ends every connection and refuses new ones, or accepts them again.
// What is stored stays.
func (b *Broker) SetStopped(stopped bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = stopped
	for c := range b.conns {
		if stopped {
			c.end(errStopped)
		}
	}
}

// SetFrozen has every call on a connection that is not direct wait, or go on.
func (b *Broker) SetFrozen(frozen bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.frozen = frozen
	for _, q := range b.queues {
		q.nudge()
	}
	b.change()
}

// SetDelay makes a trip each way take d, on connections that are not direct.
func (b *Broker) SetDelay(d time.Duration) { b.latency.Store(int64(d)) }

// Connections counts those that are not direct.
func (b *Broker) Connections() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.conns {
		if !c.opts.Direct {
			n++
		}
	}
	return n
}
