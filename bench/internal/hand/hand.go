// Package hand holds a client for each broker, tuned by hand for speed: confirms
// are pipelined and acks are merged. The clients keep chanmq's guarantees while
// all goes well, and recover from nothing.
package hand

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// Options set up a Client.
type Options struct {
	URL   string
	Lone  bool        // tune for the latency of single messages, not for rate
	Depth int         // most messages that a queue must hold
	Fail  func(error) // gets the errors that have no caller to return to
}

// A Dialer connects a Client. The context bounds all that the client does.
type Dialer func(context.Context, Options) (Client, error)

// A Client sends on one connection and receives on another. Both methods
// declare the queue, and are safe for concurrent use.
type Client interface {
	Producer(queue string) (Producer, error)
	// Consume starts to receive. stop returns once what was handled is acked.
	Consume(queue string, h Handler) (stop func(), err error)
	Close()
}

// A Producer sends to one queue. Only Publish is safe for concurrent use.
type Producer interface {
	Send(Message) error    // pipelined, and perhaps buffered
	Push() error           // writes what Send has buffered
	Flush() error          // pushes, and waits for every confirm
	Publish(Message) error // waits for its own confirm
	Close()
}

// A Message gives its body away.
type Message struct {
	Body []byte
	Header
}

// Header is the metadata of a message; the zero value is none.
type Header struct{ Trace, Tenant string }

// The names of Header's fields at brokers that have headers.
const (
	TraceKey  = "Traceparent"
	TenantKey = "Tenant"
)

// A Handler receives messages, in one goroutine.
type Handler struct {
	Each   func(Message) error
	Commit func() error // if not nil, runs before the messages since its last call are acked

	// Singly has each ack confirmed before the next message is handled. It excludes Commit.
	Singly bool
}

// ErrAgain from Handler.Each has JetStream deliver the message again. No other
// broker can do so and keep count; there, a retry is a copy.
var ErrAgain = errors.New("deliver again")

func (h Handler) commit() error {
	if h.Commit == nil {
		return nil
	}
	return h.Commit()
}

const (
	window      = 4096 // most unconfirmed sends, and most unacked deliveries
	batch       = 256  // most messages in one write
	batchBytes  = 1 << 20
	mergedAcks  = 1024
	socketBytes = 64 << 10
)

// unbuffered is embedded by producers whose library writes without being told.
type unbuffered struct{}

func (unbuffered) Push() error { return nil }

// spawn runs loop until stop is called, which waits for it.
func spawn(ctx context.Context, fail func(error), loop func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := loop(ctx); err != nil && ctx.Err() == nil {
			fail(err)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// mergeAcks passes deliveries to each, and calls ack for many at once: when
// enough have gathered, when they pause, and at the end.
func mergeAcks[D any](ctx context.Context, deliveries <-chan D, each func(D) error, ack func() error) error {
	pause := time.NewTimer(time.Hour)
	defer pause.Stop()
	for unacked := 0; ; {
		var paused <-chan time.Time
		if unacked > 0 {
			pause.Reset(time.Millisecond)
			paused = pause.C
		}
		select {
		case d, open := <-deliveries:
			if !open {
				return errors.New("the broker ended the consumer")
			}
			if err := each(d); err != nil {
				return err
			}
			if unacked++; unacked < mergedAcks {
				continue
			}
		case <-paused:
		case <-ctx.Done():
			if unacked == 0 {
				return nil
			}
			return ack()
		}
		if err := ack(); err != nil {
			return err
		}
		unacked = 0
	}
}

// mark sets off the header where the broker has none. No body begins with it.
const mark = "\x01"

func pack(m Message) []byte {
	if m.Header == (Header{}) {
		return m.Body
	}
	b := make([]byte, 0, 3+len(m.Trace)+len(m.Tenant)+len(m.Body))
	b = append(append(b, mark...), m.Trace...)
	b = append(append(b, mark...), m.Tenant...)
	return append(append(b, mark...), m.Body...)
}

func unpack(b []byte) Message {
	b, packed := bytes.CutPrefix(b, []byte(mark))
	if !packed {
		return Message{Body: b}
	}
	trace, b, _ := bytes.Cut(b, []byte(mark))
	tenant, b, _ := bytes.Cut(b, []byte(mark))
	return Message{b, Header{string(trace), string(tenant)}}
}
