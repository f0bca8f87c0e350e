package natsmq

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/internal/socket"
)

// A link is the socket under one nats.Conn. nats.go writes under the lock that
// its own pings need, so a dead link can only be noticed and cut from below.
type link struct {
	sockets socket.Set
	up      atomic.Bool // the handshake is over
	heard   atomic.Bool // bytes arrived since watch last looked
	silent  atomic.Bool // watch gave the link up
}

// watch cuts the link after two and a half to three heartbeats of silence. It
// counts ticks, not time, so that a paused process does not blame the link.
func (l *link) watch(heartbeat time.Duration, closed <-chan struct{}) {
	const limit = 5
	tick := time.NewTicker(max(heartbeat/2, time.Millisecond))
	defer tick.Stop()
	for quiet := 0; quiet < limit; {
		select {
		case <-closed:
			return
		case <-tick.C:
		}
		if quiet++; l.heard.Swap(false) {
			quiet = 0
		}
	}
	l.silent.Store(true)
	l.sockets.Cut()
}

type linkConn struct {
	net.Conn
	link *link
}

func (c linkConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.link.heard.Store(true)
	}
	return n, err
}

// Write closes the socket on failure. nats.go would drop the bytes and carry
// on, and a later ping would then confirm messages that were never sent.
//
// During the handshake it leaves the failure to the read that follows, which
// gets the server's reason for hanging up, such as a missing certificate.
func (c linkConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	switch {
	case err == nil:
	case c.link.up.Load():
		_ = c.Close()
	default:
		return len(p), nil
	}
	return n, err
}

// A dialer opens a link for one call of nats.Options.Connect, in the way that
// the user's options ask.
type dialer struct {
	ctx     context.Context
	link    *link
	address string
	user    *nats.Options
	err     error
}

func (d *dialer) Dial(network, _ string) (net.Conn, error) {
	ctx := d.ctx
	if d.user.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.user.Timeout)
		defer cancel()
	}
	switch custom := d.user.CustomDialer.(type) {
	case nil:
		var plain net.Dialer
		if d.user.Dialer != nil {
			plain = *d.user.Dialer
		}
		if d.user.AllowMultipathTCP != nil {
			plain.SetMultipathTCP(*d.user.AllowMultipathTCP)
		}
		return d.adopt(plain.DialContext(ctx, network, d.address))
	case interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	}:
		return d.adopt(custom.DialContext(ctx, network, d.address))
	default:
		return d.adopt(custom.Dial(network, d.address))
	}
}

func (d *dialer) InProcessConn() (net.Conn, error) {
	return d.adopt(d.user.InProcessServer.InProcessConn())
}

// SkipTLSHandshake passes on what nats.go would have asked the user's dialler.
func (d *dialer) SkipTLSHandshake() bool {
	custom, ok := d.user.CustomDialer.(interface{ SkipTLSHandshake() bool })
	return ok && custom.SkipTLSHandshake()
}

func (d *dialer) adopt(c net.Conn, err error) (net.Conn, error) {
	if err == nil {
		c, err = d.link.sockets.Add(c)
	}
	if d.err = err; err != nil {
		return nil, err
	}
	return linkConn{c, d.link}, nil
}
