package faultproxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

const (
	readSize = 64 << 10
	// maxDelayed bounds the reads in flight on a delayed link, far above what loopback carries in a short delay.
	maxDelayed = 4096
	// linger is how long one end may go on sending after the other has closed. Closing both at once would reset the
	// link, which can discard a broker's last words.
	linger = time.Second
)

// link is one client's connection, paired with one to the upstream.
type link struct {
	proxy  *Proxy
	cancel context.CancelFunc
	done   chan struct{} // closed once both sockets are
}

func (l *link) run(ctx context.Context, client net.Conn) {
	defer client.Close()
	if !l.proxy.pass(ctx) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.proxy.upstream)
	if err != nil {
		l.proxy.pass(ctx)
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = server.Close()
	})()

	var directions sync.WaitGroup
	directions.Go(func() { l.forward(ctx, server, client) })
	l.forward(ctx, client, server)
	directions.Wait()
}

// forward copies one direction, then passes its end on.
func (l *link) forward(ctx context.Context, dst, src net.Conn) {
	var line *delayLine
	buf := make([]byte, readSize)
	for l.proxy.pass(ctx) {
		n, err := src.Read(buf)
		if delay := l.proxy.currentDelay(); delay > 0 {
			if line == nil {
				line = l.startDelayLine(ctx, dst)
			}
			line.chunks <- chunk{bytes.Clone(buf[:n]), time.Now().Add(delay)}
		} else {
			// Without a delay the proxy holds one read at most, so back-pressure reaches the sender.
			line.finish()
			line = nil
			l.write(ctx, dst, buf[:n])
		}
		if err != nil {
			break
		}
	}
	line.finish()
	if tcp, ok := dst.(*net.TCPConn); ok && l.proxy.pass(ctx) {
		_ = tcp.CloseWrite()
		_ = tcp.SetDeadline(time.Now().Add(linger + 2*l.proxy.currentDelay()))
	}
}

// write ignores errors: the opposite direction reads the same socket, and ends the link after what it still has.
func (l *link) write(ctx context.Context, dst net.Conn, data []byte) {
	if len(data) > 0 && l.proxy.pass(ctx) {
		_, _ = dst.Write(data)
	}
}

type chunk struct {
	data []byte
	due  time.Time
}

// delayLine writes chunks in order, each when it is due.
type delayLine struct {
	chunks  chan chunk
	running sync.WaitGroup
}

func (l *link) startDelayLine(ctx context.Context, dst net.Conn) *delayLine {
	line := &delayLine{chunks: make(chan chunk, maxDelayed)}
	line.running.Go(func() {
		for c := range line.chunks {
			if wait := time.Until(c.due); wait > 0 {
				select {
				case <-time.After(wait):
				case <-ctx.Done():
				}
			}
			l.write(ctx, dst, c.data)
		}
	})
	return line
}

// finish waits until the line, if there is one, has written everything.
func (d *delayLine) finish() {
	if d != nil {
		close(d.chunks)
		d.running.Wait()
	}
}
