package hand

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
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
		context.AfterFunc(ctx, func() { _ = s.conn.CloseRead() })
		return s.consume(h)
	}), nil
}

type nsqSocket struct {
	conn  *net.TCPConn
	ready int
	in    *bufio.Reader
	out   []byte
}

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
	if err == nil && kind == nsq.FrameTypeError {
		err = fmt.Errorf("nsqd: %s", data)
	}
	return kind, data, err
}

// hasFrame reports whether read would return without a system call.
func (s *nsqSocket) hasFrame() bool {
	b, _ := s.in.Peek(s.in.Buffered())
	return len(b) >= 4 && len(b)-4 >= int(binary.BigEndian.Uint32(b))
}

func (s *nsqSocket) consume(h Handler) error {
	const idAt, bodyAt = 10, 10 + nsq.MsgIDLength // after the time and the attempts
	for {
		kind, data, err := s.read()
		if err != nil {
			return err
		}
		if kind == nsq.FrameTypeMessage {
			if err := h.Each(unpack(data[bodyAt:])); err != nil {
				return err
			}
			s.out = append(append(append(s.out, "FIN "...), data[idAt:bodyAt]...), '\n')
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
