package httpsqs

import (
	"net"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// opening is how every request begins. The server ignores the rest of the path.
	opening = "POST /"

	maxNudges  = 2 * maxRound
	writeChunk = 256 << 10
)

// A stream is a link's socket. It fails once no byte has moved, either way, for
// its patience.
type stream struct {
	net.Conn
	patience time.Duration
	writing  atomic.Bool // on a goroutine other than the reader's

	midway bool // some of a pipeline's replies have been read, and some have not
	dry    bool // the last read took all that had arrived
	nudges int  // since the last request
}

func (s *stream) Read(p []byte) (int, error) {
	_ = s.SetDeadline(time.Now().Add(s.patience))
	if s.midway && s.dry && s.nudges < maxNudges && !s.writing.Load() {
		s.nudge()
	}
	n, err := s.Conn.Read(p)
	s.dry = n < len(p)
	return n, err
}

// nudge sends a little of the next request. The server leaves Nagle's algorithm
// on, so it holds back a pipeline's later replies until the earlier ones are
// acknowledged, and TCP puts that off for 40 ms or more unless there is data to
// carry it. Unlike a socket option, data also works through a proxy or tunnel.
func (s *stream) nudge() {
	text := "x"
	if s.nudges == 0 {
		text = opening
	}
	s.nudges++
	_, _ = s.Conn.Write([]byte(text)) // what fails a write fails the reads too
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
