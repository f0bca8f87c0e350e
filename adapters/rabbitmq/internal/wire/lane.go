package wire

import (
	"context"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Handlers take a channel's traffic. They run on the connection's reader, so
// they must not block. What has no handler goes to the library.
type Handlers struct {
	Delivered func(*Message) // basic.deliver and basic.get-ok; the handler frees the message
	Returned  func(*Message) // basic.return, likewise
	Empty     func()         // basic.get-empty
	Cancelled func()         // the broker cancelled a consumer; the library hears of it too
	Confirmed func(tag uint64, multiple, ack bool)
}

// A Lane is the data path of one channel.
type Lane struct {
	conn     *Conn
	id       uint16
	handlers Handlers
	done     chan struct{}
	err      error // guarded by conn.mu

	// These belong to the connection's reader.
	arriving *Message // its header or body is still to come
	deliver  func(*Message)
	missing  uint64 // bytes of its body

	routingKey, contentType, replyTo string // the latest, which the next message is likely to share
}

// Channel opens a channel on client, which must be running over c. Every channel
// must be opened this way: the library keeps a channel's number to itself, so
// it is read from the channel.open that the library writes next.
func (c *Conn) Channel(client *amqp.Connection, h Handlers) (*amqp.Channel, *Lane, error) {
	l := &Lane{conn: c, handlers: h, done: make(chan struct{})}
	c.opening.Lock()
	next := sync.OnceFunc(c.opening.Unlock)
	defer next()

	c.mu.Lock()
	c.numbered = func(id uint16) {
		l.id, c.lanes[id] = id, l
		next()
	}
	c.mu.Unlock()

	ch, err := client.Channel()
	return ch, l, err
}

// Done is closed when the channel or its connection has ended.
func (l *Lane) Done() <-chan struct{} { return l.done }

// Err is why the lane ended, or nil. If the broker ended it, that is an
// *amqp.Error, with Recover set if the connection lives on.
func (l *Lane) Err() error {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	return l.err
}

// end must be called with conn.mu held, and before the library answers or sends
// channel.close: a frame after that would cost the connection, or reach the
// next channel to have this number.
func (l *Lane) end(err error) {
	if l.err == nil {
		l.err = err
		close(l.done)
	}
}

// Send queues a copy of frames for the socket, without waiting. It is for small
// frames whose number is bounded, such as acks.
func (l *Lane) Send(frames []byte) error {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	if l.err == nil {
		l.conn.queue(frames)
	}
	return l.err
}

// WaitForRoom returns once little enough is unwritten for a batch to be sent.
func (l *Lane) WaitForRoom(ctx context.Context) error {
	for room := l.conn.full(); room != nil; room = l.conn.full() {
		select {
		case <-room:
		case <-l.done:
			return l.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
