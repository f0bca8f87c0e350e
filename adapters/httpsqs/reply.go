package httpsqs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/chanmq/chanmq/adapters"
)

const (
	readBuffer = 16 << 10 // also the longest line of a reply's head
	maxHeaders = 64
	maxSlots   = 1_000_000_000

	// maxRemark is the most that the server says on its own account: a status with
	// a long name. It is read whatever the limit on messages.
	maxRemark = 512
)

// A reply is the server's answer to one request.
type reply struct {
	pos  int    // the Pos header, or 0
	size int    // of the body
	body []byte // lent until the next read; nil if it is past the limit
}

func (r reply) is(text string) bool { return string(r.body) == text }

// sum tells one message from another. For one that was not read, only its size can.
func (r reply) sum() uint32 {
	if len(r.body) < r.size {
		return uint32(r.size)
	}
	return checksum(r.body)
}

// refusal returns the error that r stands for, when it is not what was expected.
func (r reply) refusal() error {
	switch string(r.body) {
	case "HTTPSQS_AUTH_FAILED":
		return ErrBadPassword
	case "HTTPSQS_PUT_END":
		return ErrFull
	case "HTTPSQS_GET_END":
		return ErrEmpty
	case "HTTPSQS_MAXQUEUE_CANCEL":
		return fmt.Errorf("%w: the ring has wrapped, or is in use past that size; empty it and Reset it first", adapters.ErrRefused)
	case "HTTPSQS_ERROR", "HTTPSQS_PUT_ERROR", "HTTPSQS_RESET_ERROR", "HTTPSQS_SYNCTIME_CANCEL":
		return fmt.Errorf("%w: %s", adapters.ErrRefused, r.body)
	}
	return errProtocol
}

// A replyReader parses HTTP responses as HTTPSQS writes them.
type replyReader struct {
	in      *bufio.Reader
	limit   int
	skipped int    // what is left in the stream of a body past the limit
	large   []byte // holds a body that does not fit in's buffer
}

func (rr *replyReader) next() (reply, error) {
	if _, err := rr.in.Discard(rr.skipped); err != nil {
		return reply{}, err
	}
	rr.skipped = 0
	r, err := rr.head()
	switch {
	case err != nil:
	case r.size > max(rr.limit, maxRemark):
		rr.skipped = r.size
	case r.size <= rr.in.Size():
		r.body, err = rr.in.Peek(r.size)
		_, _ = rr.in.Discard(len(r.body))
	default:
		rr.large = slices.Grow(rr.large[:0], r.size)[:r.size]
		r.body = rr.large
		_, err = io.ReadFull(rr.in, r.body)
	}
	return r, err
}

// open returns a reader of r's body, even if it was skipped. r is the last reply.
func (rr *replyReader) open(r reply) io.Reader {
	if rr.skipped == 0 {
		return bytes.NewReader(r.body)
	}
	return io.LimitReader(rr.in, int64(r.size)) // skipped stands, so the link is not used again
}

func (rr *replyReader) head() (reply, error) {
	r := reply{size: -1}
	line, err := rr.line()
	if err != nil {
		return r, err
	}
	if err := checkStatusLine(line); err != nil {
		return r, err
	}
	for range maxHeaders {
		if line, err = rr.line(); err != nil {
			return r, err
		}
		switch key, value, _ := bytes.Cut(line, []byte(":")); {
		case len(line) == 0 && r.size >= 0 && r.pos >= 0 && r.pos <= maxSlots:
			return r, nil
		case len(line) == 0 || isKey(key, "Transfer-Encoding"):
			return r, errProtocol
		case isKey(key, "Content-Length"):
			r.size = number(bytes.TrimSpace(value))
		case isKey(key, "Pos"):
			r.pos = number(bytes.TrimSpace(value))
		}
	}
	return r, errProtocol
}

func (rr *replyReader) line() ([]byte, error) {
	line, err := rr.in.ReadSlice('\n')
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, errProtocol
	case err != nil:
		return nil, err
	}
	return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
}

func checkStatusLine(line []byte) error {
	if len(line) < len("HTTP/1.1 200") || !bytes.HasPrefix(line, []byte("HTTP/1.")) {
		return errProtocol
	}
	switch code := number(line[9:12]); {
	case code == 200:
		return nil
	case code >= 500: // a gateway whose server is away
		return fmt.Errorf("HTTP status %d", code)
	default:
		return fmt.Errorf("%w: HTTP status %d", errProtocol, code)
	}
}

func isKey(key []byte, want string) bool {
	return len(key) == len(want) && bytes.EqualFold(key, []byte(want))
}

// number parses decimal digits, and returns -1 for anything else.
func number(digits []byte) int {
	if len(digits) == 0 {
		return -1
	}
	n := 0
	for _, c := range digits {
		if c < '0' || c > '9' || n >= math.MaxInt/10 {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}

// parseStatus reads all of status_json but the name. The server does not escape
// that, so the text is not always JSON, and is read from its end.
func parseStatus(r reply) (Status, error) {
	var s Status
	rest, ok := bytes.CutSuffix(bytes.TrimSpace(r.body), []byte("}"))
	if !ok {
		return s, r.refusal()
	}
	last := func(key string) int {
		at := bytes.LastIndexByte(rest, ',')
		digits, found := bytes.CutPrefix(rest[at+1:], []byte(key))
		n := number(digits)
		rest, ok = rest[:max(at, 0)], ok && found && n >= 0
		return n
	}
	s.Unread = last(`"unread":`)
	s.GetLap, s.GetPos = last(`"getlap":`), last(`"getpos":`)
	s.PutLap, s.PutPos = last(`"putlap":`), last(`"putpos":`)
	s.Capacity = last(`"maxqueue":`)
	if !ok || s.Capacity < 1 || s.Capacity > maxSlots || max(s.PutPos, s.GetPos, s.Unread) > s.Capacity {
		return Status{}, errProtocol
	}
	return s, nil
}
