// Package faultproxy is a loopback TCP proxy whose links can be cut, frozen and delayed.
package faultproxy

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy forwards each connection that it accepts to one upstream address. While the upstream is down, it closes them
// at once. Its methods are safe for concurrent use.
type Proxy struct {
	upstream string
	listener net.Listener
	delay    atomic.Int64
	running  sync.WaitGroup

	mu     sync.Mutex
	links  map[*link]struct{}
	thawed chan struct{} // nil unless frozen; closed by Thaw
	closed bool
}

// New starts a proxy for upstream, a host:port, on a free loopback port.
func New(upstream string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start a proxy for %s: %w", upstream, err)
	}
	p := &Proxy{upstream: upstream, listener: listener, links: make(map[*link]struct{})}
	p.running.Go(p.accept)
	return p, nil
}

// Addr is the host:port that clients dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every link and discards what the proxy holds. New links work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	links := p.links
	p.links = make(map[*link]struct{})
	p.mu.Unlock()
	for l := range links {
		l.cancel()
	}
	for l := range links {
		<-l.done
	}
}

// Freeze holds all bytes and closes, on old links and new, until Thaw. Only a write under way may still finish.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// Thaw passes on what Freeze held.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

// SetDelay holds bytes for d in each direction, so a round trip takes 2d longer. Bytes overlap in flight, as they do
// on a long wire.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// Connections is the number of open links. A frozen link counts even when both ends have closed it.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Close cuts every link, stops listening and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	_ = p.listener.Close()
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		p.mu.Lock()
		closed := p.closed
		if err == nil && !closed {
			p.open(client)
		}
		p.mu.Unlock()
		switch {
		case closed && err == nil:
			_ = client.Close()
		case closed:
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
		}
	}
}

// open starts a link. The caller holds p.mu.
func (p *Proxy) open(client net.Conn) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{proxy: p, cancel: cancel, done: make(chan struct{})}
	p.links[l] = struct{}{}
	p.running.Go(func() {
		defer close(l.done)
		defer cancel()
		l.run(ctx, client)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	})
}

// pass waits out a freeze. It reports false once the link has been cut.
func (p *Proxy) pass(ctx context.Context) bool {
	for ctx.Err() == nil {
		p.mu.Lock()
		thawed := p.thawed
		p.mu.Unlock()
		if thawed == nil {
			return true
		}
		select {
		case <-thawed:
		case <-ctx.Done():
		}
	}
	return false
}

func (p *Proxy) currentDelay() time.Duration { return time.Duration(p.delay.Load()) }
