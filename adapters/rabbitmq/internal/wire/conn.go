// Package wire is the data path of an AMQP 0-9-1 connection.
//
// A Conn sits between amqp091-go and the socket. The client library does the
// handshake, heartbeats, channels and declarations through it. Messages,
// confirms and acks go around the library, which has no batch calls, makes a
// system call and a Go channel for each publish, drops a return that is not
// taken in time, and gives up the connection on a header that it cannot parse.
package wire

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// ErrProtocol says that the peer sent something other than AMQP 0-9-1.
var ErrProtocol = errors.New("malformed AMQP frame")

const readBuffer = 64 << 10

// A Conn is the io.ReadWriteCloser to give to amqp.Open.
type Conn struct {
	socket  net.Conn
	silence atomic.Int64 // a time.Duration

	// These belong to the goroutine that calls Read.
	in     *bufio.Reader
	unread []byte // the rest of a frame for the library
	arena  arena

	opening sync.Mutex // held until the library has numbered a new channel

	mu       sync.Mutex
	lanes    map[uint16]*Lane
	numbered func(id uint16) // takes the number of the channel being opened
	partial  []byte          // the start of a frame from the library
	pending  *Buffer         // whole frames for the writer, or nil
	room     chan struct{}   // closed when pending is taken; nil if nobody waits
	farewell error           // the broker's connection.close
	err      error

	wake    chan struct{}
	done    chan struct{}
	stopped chan struct{} // the writer has returned
}

// New takes over socket. The caller must Close the result.
func New(socket net.Conn) *Conn {
	c := &Conn{
		socket:  socket,
		lanes:   map[uint16]*Lane{},
		wake:    make(chan struct{}, 1),
		done:    make(chan struct{}),
		stopped: make(chan struct{}),
	}
	c.in = bufio.NewReaderSize(timedReader{c}, readBuffer)
	go c.writeLoop()
	return c
}

// SetSilence sets how long the broker may send nothing before the link counts
// as dead. The library cannot judge that, since it sees few of the frames.
func (c *Conn) SetSilence(d time.Duration) {
	c.silence.Store(int64(d))
	_ = c.socket.SetReadDeadline(time.Now().Add(d)) // a closed socket fails the read itself
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err is why the connection ended, or nil. If the broker closed it, that is an
// *amqp.Error.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close cuts the socket, without waiting for what is unwritten.
func (c *Conn) Close() error {
	c.fail(net.ErrClosed)
	<-c.stopped
	return nil
}

func (c *Conn) fail(err error) {
	c.mu.Lock()
	if c.err != nil {
		c.mu.Unlock()
		return
	}
	if c.farewell != nil {
		err = c.farewell
	}
	c.err = err
	for _, l := range c.lanes {
		l.end(err)
	}
	close(c.done)
	c.mu.Unlock()

	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // closing a TLS connection writes, and may block
	}
	_ = socket.Close()
}
