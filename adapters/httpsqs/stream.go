package httpsqs

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// opening is how every request begins. The server ignores the rest of the path.
	opening = "POST /"

	maxNudges  = 2 * maxRound
	writeChunk = 256 << 10

	// longPipeline is about how many requests the server answers in a tick.
	longPipeline = 48
)

var firstNudge, nextNudge = []byte(opening), []byte("x")

// A stream is a link's socket. It fails once no byte has moved, either way, for
// its patience.
type stream struct {
	net.Conn
	raw      *net.TCPConn
	patience time.Duration
	writing  atomic.Bool // on a goroutine other than the reader's

	rest   int  // replies to come, once a pipeline's first has been read
	dry    bool // the last read took all that had arrived
	nudges int  // since the last request
}

func (s *stream) Read(p []byte) (int, error) {
	if s.dry && s.rest >= longPipeline {
		// The server has work in hand, and nudging now would make it send each
		// reply in a packet of its own, which costs it more than the request does.
		_ = s.SetReadDeadline(time.Now().Add(tick))
		if n, err := s.read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = s.SetWriteDeadline(time.Now().Add(s.patience))
			return n, err
		}
	}
	_ = s.SetDeadline(time.Now().Add(s.patience))
	if s.dry && s.rest > 0 && s.nudges < maxNudges && !s.writing.Load() {
		s.nudge()
	}
	return s.read(p)
}

func (s *stream) read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.dry = n < len(p)
	return n, err
}

// nudge sends a little of the next request. The server leaves Nagle's algorithm
// on, so it holds back a pipeline's later replies until the earlier ones are
// acknowledged, and TCP puts that off for 40 ms or more unless there is data to
// carry it. Unlike a socket option, data also works through a proxy or tunnel.
func (s *stream) nudge() {
	text := nextNudge
	if s.nudges == 0 {
		text = firstNudge
	}
	s.nudges++
	_, _ = s.Conn.Write(text) // what fails a write fails the reads too
}

// resume returns requests without the part that nudges have sent already.
func (s *stream) resume(requests []byte) []byte {
	if s.nudges == 0 {
		return requests
	}
	s.nudges = 0
	return requests[len(opening):]
}

func (s *stream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, writeChunk) {
		_ = s.SetDeadline(time.Now().Add(s.patience))
		if _, err := s.Conn.Write(chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
