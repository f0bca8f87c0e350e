package hand

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
)

// A pipeline is one socket to HTTPSQS, for one queue.
type pipeline struct {
	conn  *net.TCPConn
	in    *bufio.Reader
	out   *bufio.Writer
	query string
	reply []byte
	amid  bool // a reply has begun to come, or is one of several
}

func dialPipeline(ctx context.Context, host, password, queue string) (*pipeline, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	p := &pipeline{
		conn: conn.(*net.TCPConn), out: bufio.NewWriterSize(conn, socketBytes),
		query: "POST /?" + url.Values{"name": {queue}, "auth": {password}}.Encode() + "&opt=",
	}
	p.in = bufio.NewReaderSize(p, socketBytes)
	return p, nil
}

// Read acknowledges what has come before it waits for more. The real server
// uses Nagle's algorithm, and holds later replies back until then.
func (p *pipeline) Read(b []byte) (int, error) {
	if p.amid {
		quickAck(p.conn)
	}
	p.amid = true
	return p.conn.Read(b)
}

// request buffers a request; an error shows at the next flush.
func (p *pipeline) request(opt string, pos int, body []byte) {
	b := append(append(p.out.AvailableBuffer(), p.query...), opt...)
	if pos > 0 {
		b = strconv.AppendInt(append(b, "&pos="...), int64(pos), 10)
	}
	b = strconv.AppendInt(append(b, " HTTP/1.1\r\nHost: q\r\nContent-Length: "...), int64(len(body)), 10)
	_, _ = p.out.Write(append(b, "\r\n\r\n"...))
	_, _ = p.out.Write(body)
}

// read returns the body of the next reply, which is valid until the next read.
func (p *pipeline) read() ([]byte, error) {
	size := -1
	for {
		line, err := p.in.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		if line = bytes.TrimSpace(line); len(line) == 0 {
			break
		}
		if digits, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			size, _ = strconv.Atoi(string(digits))
		}
	}
	if size < 0 {
		return nil, errors.New("an HTTPSQS reply has no Content-Length")
	}
	if size > cap(p.reply) {
		p.reply = make([]byte, size)
	}
	_, err := io.ReadFull(p.in, p.reply[:size])
	return p.reply[:size], err
}

// each writes the buffered requests, and passes n replies to f.
func (p *pipeline) each(n int, f func([]byte) error) error {
	p.amid = n > 1
	err := p.out.Flush()
	for ; n > 0 && err == nil; n-- {
		var reply []byte
		if reply, err = p.read(); err == nil {
			err = f(reply)
		}
	}
	return err
}

func expect(want string) func([]byte) error {
	return func(reply []byte) error {
		if string(reply) != want {
			return fmt.Errorf("HTTPSQS said %.40q, not %s", reply, want)
		}
		return nil
	}
}
