package nsqmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsqio/go-nsq"
)

const heartbeat = "_heartbeat_"

// A link is one socket to one nsqd, past its handshake. One goroutine reads it,
// and any may write.
type link struct {
	addr   string
	socket net.Conn
	terms  terms
	rtt    time.Duration // of the handshake's first exchange
	in     frameReader

	writing  sync.Mutex
	out      io.Writer
	flush    func() error   // of the compressor, if there is one
	finish   []func() error // end each layer's output, the innermost layer first
	finished atomic.Bool

	cause atomic.Pointer[error] // why we closed the socket
}

// next reads a frame. It answers a heartbeat before returning it, and fails on
// an error frame unless that is only about a stale outcome.
func (l *link) next(f *frame) error {
	if err := l.in.next(f); err != nil {
		if cause := l.cause.Load(); cause != nil {
			err = *cause
		}
		return at(l.addr, err)
	}
	switch {
	case f.kind == nsq.FrameTypeError && !refusal(f.text).stale():
		return at(l.addr, refusal(f.text).classify())
	case f.is(heartbeat):
		l.write(nop)
	}
	return nil
}

// is reports whether f is the given response.
func (f *frame) is(response string) bool {
	return f.kind == nsq.FrameTypeResponse && string(f.text) == response
}

// write sends whole commands. A failure shows in next, which is left to find a
// reset by itself because nsqd's reason for it may still be unread.
func (l *link) write(commands []byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.writeLocked(commands)
}

func (l *link) writeLocked(commands []byte) {
	if len(commands) == 0 || l.finished.Load() {
		return
	}
	_, err := l.out.Write(commands)
	if err == nil && l.flush != nil {
		err = l.flush()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		l.close(err)
	}
}

// closeWrite ends our side. nsqd ends its own once it has run every command,
// which is the only receipt that it gives for FIN and REQ.
func (l *link) closeWrite() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.finished.Store(true)
	for i := len(l.finish) - 1; i >= 0; i-- {
		_ = l.finish[i]() // a failure shows in next
	}
}

// endedCleanly reports whether err, from next, is nsqd's answer to closeWrite.
func (l *link) endedCleanly(err error) bool {
	return l.finished.Load() && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
}

// close cuts the socket. Reading then fails with the first cause given.
func (l *link) close(cause error) {
	l.cause.CompareAndSwap(nil, &cause)
	_ = l.socket.Close()
}

// bound cuts the socket if ctx ends before stop is called.
func (l *link) bound(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { l.close(ctx.Err()) })
}

// call sends commands and reads one response. No one else may be reading.
func (l *link) call(ctx context.Context, commands []byte) error {
	stop := l.bound(ctx)
	l.write(commands)
	var f frame
	err := l.next(&f)
	for err == nil && f.is(heartbeat) {
		err = l.next(&f)
	}
	if !stop() {
		return cmp.Or(err, ctx.Err())
	}
	return err
}

// A patientConn fails any read or write that makes no progress for too long.
type patientConn struct {
	net.Conn
	patience time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.patience)) // fails only if Read will
	n, err := c.Conn.Read(p)
	return n, c.explain(err)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.patience))
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c patientConn) explain(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the link was silent for %v: %w", c.patience, os.ErrDeadlineExceeded)
	}
	return err
}
