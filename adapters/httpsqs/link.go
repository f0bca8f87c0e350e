package httpsqs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/chanmq/chanmq/internal/socket"
)

const (
	// maxIdle is how long a socket is trusted without use. The server closes idle
	// ones, after as little as a second, and a request that meets that close
	// cannot be told from one that ran.
	maxIdle = 900 * time.Millisecond

	// inlineWrite is what fits in a socket's buffers whether or not we read.
	inlineWrite = 32 << 10

	// slabSize is the most memory that a small message keeps alive.
	slabSize = 4 << 10
)

// A link pipelines requests on one socket, which it dials when it needs one. It
// never sends a request twice. It belongs to one goroutine at a time.
type link struct {
	cfg     *Config
	sockets *socket.Set

	conn    *stream // nil until dialled, and after a failure
	replies replyReader
	out     []byte  // the requests of the next exchange
	pooled  *[]byte // where out came from
	owed    int     // replies still to read
	used    time.Time
	pace    pace
	slab    []byte // room for the next small messages
}

// buffers keeps an idle link from holding on to the room that a burst needed.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// begin starts a request, for the next exchange.
func (l *link) begin(t target, op string) {
	if l.pooled == nil {
		l.pooled = buffers.Get().(*[]byte)
		l.out = *l.pooled
	}
	l.out = append(append(l.out, t...), op...)
	l.owed++
}

// exchange sends the queued requests, and calls read to take their replies. If
// it fails, any first few of the requests may have run, or may yet.
func (l *link) exchange(ctx context.Context, read func() error) error {
	if l.owed == 0 {
		return nil
	}
	err := l.run(ctx, read)
	if l.owed > 0 || l.replies.skipped > 0 || errors.Is(err, errProtocol) {
		l.close()
	}
	*l.pooled = l.out[:0]
	buffers.Put(l.pooled)
	l.out, l.pooled, l.owed, l.used = nil, nil, 0, time.Now()
	return l.explain(ctx, err)
}

func (l *link) run(ctx context.Context, read func() error) error {
	if err := l.connect(ctx); err != nil {
		return err
	}
	conn, out := l.conn, l.conn.resume(l.out)
	defer l.bind(ctx)()
	if len(out) <= inlineWrite {
		if _, err := conn.Write(out); err != nil {
			return err
		}
		return read()
	}

	// The server stops reading while its replies back up.
	written := make(chan struct{})
	conn.writing.Store(true)
	go func() {
		defer close(written)
		defer conn.writing.Store(false)
		_, _ = conn.Write(out) // what fails a write fails the reads too
	}()
	err := read()
	if err != nil || l.replies.skipped > 0 {
		l.close()
	}
	<-written
	return err
}

// bind closes the socket if ctx ends before the returned function is called.
func (l *link) bind(ctx context.Context) (release func()) {
	conn := l.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		if !stop() {
			l.close()
		}
	}
}

func (l *link) connect(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.conn != nil && time.Since(l.used) < maxIdle {
		return nil
	}
	l.close()
	dialer := net.Dialer{Timeout: l.cfg.Timeout}
	raw, err := dialer.DialContext(ctx, "tcp", l.cfg.Addr)
	if err != nil {
		return whoseDeadline(ctx, err)
	}
	// A get that we gave up on must not reach the server after the socket closes.
	tcp := raw.(*net.TCPConn)
	_ = tcp.SetLinger(0)
	member, err := l.sockets.Add(raw)
	if err != nil {
		return err
	}
	l.conn = &stream{Conn: member, raw: tcp, patience: l.cfg.Timeout}
	l.replies = replyReader{in: bufio.NewReaderSize(l.conn, readBuffer), limit: l.cfg.MaxMessageSize}
	return nil
}

// whoseDeadline tells a dial that missed ctx's deadline from one that missed
// Config.Timeout. Package net gives either error for either, and can do so just
// before ctx ends.
func whoseDeadline(ctx context.Context, err error) error {
	if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return os.ErrDeadlineExceeded
}

// read returns the next reply, within an exchange.
func (l *link) read() (reply, error) {
	r, err := l.replies.next()
	if err == nil {
		l.owed--
		l.conn.rest = l.owed
	}
	return r, err
}

// rest waits for d after an exchange, and fails as soon as the socket does.
func (l *link) rest(ctx context.Context, d time.Duration) error {
	if l.conn == nil {
		return l.explain(ctx, io.EOF)
	}
	defer l.bind(ctx)()
	_ = l.conn.SetReadDeadline(time.Now().Add(d))
	_, err := l.conn.Conn.Read(make([]byte, 1))
	switch {
	case err == nil:
		return errProtocol
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil
	}
	return l.explain(ctx, err)
}

func (l *link) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("no answer from %s for %v: %w", l.cfg.Addr, l.cfg.Timeout, os.ErrDeadlineExceeded)
	case errors.Is(err, io.EOF): // which to a receiver would mean a clean end
		return fmt.Errorf("%s closed the connection: %w", l.cfg.Addr, io.ErrUnexpectedEOF)
	}
	return err
}

// clone copies a message. Small ones share an allocation.
func (l *link) clone(data []byte) []byte {
	if len(data) == 0 || len(data) > slabSize/8 {
		return bytes.Clone(data)
	}
	if len(data) > len(l.slab) {
		l.slab = make([]byte, slabSize)
	}
	n := copy(l.slab, data)
	data, l.slab = l.slab[:n:n], l.slab[n:]
	return data
}

// trim frees what an idle link has no use for.
func (l *link) trim() { l.replies.large, l.slab = nil, nil }

func (l *link) close() {
	if l.conn != nil {
		_ = l.conn.Close()
		l.conn = nil
	}
}
