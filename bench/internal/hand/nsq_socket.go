package hand

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/nsqio/go-nsq"
)

func (c *nsqClient) Consume(topic string, h Handler) (func(), error) {
	identify, err := nsq.Identify(map[string]any{
		"output_buffer_size": socketBytes, "output_buffer_timeout": nsqFlush.Milliseconds(),
	})
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(c.ctx, "tcp", c.address)
	if err != nil {
		return nil, err
	}
	s := &nsqSocket{conn: conn.(*net.TCPConn), ready: 1, out: append([]byte(nil), nsq.MagicV2...)}
	s.in = bufio.NewReaderSize(s, socketBytes)
	for _, command := range []*nsq.Command{identify, nsq.Subscribe(topic, "hand"), nsq.Ready(c.ready)} {
		s.queue(command)
	}
	err = s.flush()
	for i := 0; i < 2 && err == nil; i++ { // IDENTIFY and SUB are answered
		_, _, err = s.read()
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s.ready = c.ready
	return spawn(c.ctx, c.Fail, func(ctx context.Context) error {
		defer conn.Close()
		context.AfterFunc(ctx, s.stop)
		if h.Singly {
			return s.consumeSingly(h)
		}
		return s.consume(h)
	}), nil
}

type nsqSocket struct {
	conn  *net.TCPConn
	ready int
	in    *bufio.Reader
	out   []byte
}

// stop asks nsqd to send no more. Merely hanging up would race with the next
// message, which nsqd would then keep for us until its lease ran out.
func (s *nsqSocket) stop() {
	_, _ = io.WriteString(s.conn, "CLS\n") // the read fails too, if this does
}

var errStopped = errors.New("nsqd has agreed to send no more")

// Read shrinks the window to 1 after a short silence. That has nsqd write out
// the messages that it would otherwise hold until its next timed flush.
func (s *nsqSocket) Read(p []byte) (int, error) {
	if s.ready == 1 {
		return s.conn.Read(p)
	}
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Millisecond)) // the read fails too, if this does
	if n, err := s.conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	s.queue(nsq.Ready(1))
	if err := errors.Join(s.flush(), s.conn.SetReadDeadline(time.Time{})); err != nil {
		return 0, err
	}
	s.queue(nsq.Ready(s.ready)) // goes out with the next acks
	return s.conn.Read(p)
}

func (s *nsqSocket) queue(command *nsq.Command) {
	_, _ = command.WriteTo(s) // appending cannot fail
}

func (s *nsqSocket) Write(p []byte) (int, error) {
	s.out = append(s.out, p...)
	return len(p), nil
}

func (s *nsqSocket) flush() error {
	_, err := s.conn.Write(s.out)
	s.out = s.out[:0]
	return err
}

func (s *nsqSocket) read() (kind int32, data []byte, err error) {
	kind, data, err = nsq.ReadUnpackedResponse(s.in)
	switch {
	case err != nil:
	case kind == nsq.FrameTypeError:
		err = fmt.Errorf("nsqd: %s", data)
	case kind == nsq.FrameTypeResponse && string(data) == "CLOSE_WAIT":
		err = errStopped
	}
	return kind, data, err
}

// hasFrame reports whether read would return without a system call.
func (s *nsqSocket) hasFrame() bool {
	b, _ := s.in.Peek(s.in.Buffered())
	return len(b) >= 4 && len(b)-4 >= int(binary.BigEndian.Uint32(b))
}

const idAt, bodyAt = 10, 10 + nsq.MsgIDLength // after the time and the attempts

func (s *nsqSocket) finish(frame []byte) {
	s.out = append(append(append(s.out, "FIN "...), frame[idAt:bodyAt]...), '\n')
}

// consumeSingly follows each FIN with a command that nsqd refuses, since it
// answers no other.
func (s *nsqSocket) consumeSingly(h Handler) error {
	var waiting [][]byte
	for asked := false; ; {
		if !asked && len(waiting) > 0 {
			if err := h.Each(unpack(waiting[0][bodyAt:])); err != nil {
				return err
			}
			s.finish(waiting[0])
			s.out = append(s.out, "TOUCH 0000000000000000\n"...)
			if err := s.flush(); err != nil {
				return err
			}
			waiting, asked = waiting[1:], true
		}
		switch kind, data, err := s.read(); {
		case kind == nsq.FrameTypeError && bytes.HasPrefix(data, []byte("E_TOUCH_FAILED")):
			asked = false
		case err != nil:
			return err
		case kind == nsq.FrameTypeMessage:
			waiting = append(waiting, data)
		}
	}
}

func (s *nsqSocket) consume(h Handler) error {
	for {
		kind, data, err := s.read()
		if err != nil {
			return err
		}
		if kind == nsq.FrameTypeMessage {
			if err := h.Each(unpack(data[bodyAt:])); err != nil {
				return err
			}
			s.finish(data)
		} else {
			s.out = append(s.out, "NOP\n"...) // a heartbeat
		}
		if s.hasFrame() {
			continue
		}
		if err := h.commit(); err != nil {
			return err
		}
		if err := s.flush(); err != nil {
			return err
		}
	}
}
