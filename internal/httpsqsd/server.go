// Package httpsqsd is a small server that speaks the protocol of HTTPSQS 1.7,
// for tests and benchmarks. It answers a transcript recorded from the real
// server byte for byte, and keeps its queues across Stop and Start but not
// beyond Close. A [Program] runs the real server in its place.
package httpsqsd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/chanmq/chanmq/internal/socket"
)

// Options configure a Server.
type Options struct {
	Addr     string // default: a free port on 127.0.0.1
	Password string // if empty, none is asked for
	Dir      string // where the data file goes; default: the temporary directory
}

// A Server is safe for concurrent use.
type Server struct {
	store *store

	mu       sync.Mutex
	addr     string
	listener net.Listener // nil while stopped
	sockets  *socket.Set
	running  sync.WaitGroup
}

// New returns a server that is listening.
func New(opts Options) (*Server, error) {
	data, err := newHeap(opts.Dir)
	if err != nil {
		return nil, fmt.Errorf("httpsqsd: %w", err)
	}
	s := &Server{
		addr:  cmp.Or(opts.Addr, "127.0.0.1:0"),
		store: &store{password: opts.Password, data: data, queues: map[string]*queue{}},
	}
	if err := s.Start(); err != nil {
		return nil, errors.Join(err, data.close())
	}
	return s, nil
}

// Addr returns the host and port, which never change.
func (s *Server) Addr() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addr
}

// Start listens again after Stop. It does nothing while the server runs.
func (s *Server) Start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		return nil
	}
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return fmt.Errorf("httpsqsd: %w", err)
	}
	sockets := new(socket.Set)
	s.listener, s.sockets, s.addr = listener, sockets, listener.Addr().String()
	s.running.Go(func() { s.accept(listener, sockets) })
	return nil
}

// Stop closes the port and every connection, and keeps the queues.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		return nil
	}
	err := s.listener.Close()
	s.listener = nil
	s.sockets.Cut()
	s.running.Wait()
	return err
}

// Close stops the server for good and deletes its data.
func (s *Server) Close() error {
	return errors.Join(s.Stop(), s.store.data.close())
}

func (s *Server) accept(listener net.Listener, sockets *socket.Set) {
	for {
		c, err := listener.Accept()
		if err != nil {
			return
		}
		if c, err = sockets.Add(c); err == nil {
			s.running.Go(func() { s.serve(c) })
		}
	}
}

// serve answers requests in order until the connection ends or one is malformed.
func (s *Server) serve(c net.Conn) {
	defer c.Close()
	out := bufio.NewWriterSize(c, 16<<10)
	defer out.Flush()
	in := bufio.NewReaderSize(flushingReader{c, out}, 16<<10)
	var (
		req request
		rep reply
	)
	for !req.last {
		if err := req.read(in, out); err != nil {
			if errors.Is(err, errMalformed) {
				_, _ = out.WriteString("HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			}
			return
		}
		if s.store.answer(&req, &rep) != nil || rep.write(out, req.charset) != nil {
			return
		}
	}
}

// flushingReader sends pending replies before it waits for more requests, so
// that a pipelined burst is answered with few writes.
type flushingReader struct {
	conn net.Conn
	out  *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}
