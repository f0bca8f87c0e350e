package httpsqsd

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/http/httputil"
	"slices"
	"strconv"
)

// maxBody bounds a request's body. The real server has no limit.
const maxBody = 256 << 20

var errMalformed = errors.New("malformed request")

// A request is valid until the next is read into it. A parameter that was not
// given is nil.
type request struct {
	name, opt, auth, charset, data, pos, num []byte

	body []byte
	last bool // the client wants the connection closed after the reply
	line []byte
}

func (r *request) read(in *bufio.Reader, out *bufio.Writer) error {
	line, err := readLine(in)
	if err != nil {
		return err
	}
	*r = request{line: append(r.line[:0], line...), body: r.body[:0]}
	_, rest, _ := bytes.Cut(r.line, []byte(" "))
	target, version, _ := bytes.Cut(rest, []byte(" "))
	if !bytes.HasPrefix(version, []byte("HTTP/1.")) {
		return errMalformed
	}
	r.last = string(version) == "HTTP/1.0"
	_, query, _ := bytes.Cut(target, []byte("?"))
	r.parseQuery(query)

	size, chunked := 0, false
	for {
		if line, err = readLine(in); err != nil {
			return err
		}
		if len(line) == 0 {
			return r.readBody(in, size, chunked)
		}
		key, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch {
		case is(key, "Content-Length"):
			if size, err = strconv.Atoi(string(value)); err != nil || size < 0 || size > maxBody {
				return errMalformed
			}
		case is(key, "Transfer-Encoding"):
			chunked = true
		case is(key, "Connection"):
			r.last = is(value, "close")
		case is(key, "Expect"):
			_, _ = out.WriteString("HTTP/1.1 100 Continue\r\n\r\n")
		}
	}
}

func (r *request) readBody(in *bufio.Reader, size int, chunked bool) (err error) {
	if !chunked {
		r.body = slices.Grow(r.body, size)[:size]
		_, err = io.ReadFull(in, r.body)
		return err
	}
	r.body, err = io.ReadAll(io.LimitReader(httputil.NewChunkedReader(in), maxBody+1))
	if err != nil {
		return err
	}
	if trailer, err := readLine(in); err != nil || len(trailer) > 0 || len(r.body) > maxBody {
		return errMalformed
	}
	return nil
}

func (r *request) parseQuery(query []byte) {
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		key, value, _ := bytes.Cut(pair, []byte("="))
		if field := r.field(key); field != nil && *field == nil {
			*field = unescape(value)
		}
	}
}

func (r *request) field(key []byte) *[]byte {
	switch string(key) {
	case "name":
		return &r.name
	case "opt":
		return &r.opt
	case "auth":
		return &r.auth
	case "charset":
		return &r.charset
	case "data":
		return &r.data
	case "pos":
		return &r.pos
	case "num":
		return &r.num
	}
	return nil
}

func readLine(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		err = errMalformed
	}
	return bytes.TrimRight(line, "\r\n"), err
}

func is(text []byte, want string) bool {
	return len(text) == len(want) && bytes.EqualFold(text, []byte(want))
}

// unescape decodes text in place as the real server does: a bad escape stays as
// it is, and a NUL, raw or escaped, ends the text.
func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '%') >= 0 || bytes.IndexByte(text, '+') >= 0 {
		n := 0
		for i := 0; i < len(text); i++ {
			c := [1]byte{text[i]}
			if c[0] == '+' {
				c[0] = ' '
			} else if c[0] == '%' && i+2 < len(text) {
				if _, err := hex.Decode(c[:], text[i+1:i+3]); err == nil {
					i += 2
				}
			}
			text[n] = c[0]
			n++
		}
		text = text[:n]
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	return text
}

type reply struct {
	pos  int // 0 for no Pos header
	body []byte
}

func (r *reply) say(text string) { r.body = append(r.body, text...) }

func (r *reply) write(out *bufio.Writer, charset []byte) error {
	head := append(out.AvailableBuffer(), "HTTP/1.1 200 OK\r\nContent-Type: text/plain"...)
	if charset != nil && len(charset) <= 40 && !bytes.ContainsAny(charset, "\r\n") {
		head = append(append(head, "; charset="...), charset...)
	}
	head = append(head, "\r\nConnection: keep-alive\r\nCache-Control: no-cache"...)
	if r.pos > 0 {
		head = strconv.AppendInt(append(head, "\r\nPos: "...), int64(r.pos), 10)
	}
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(len(r.body)), 10)
	_, _ = out.Write(append(head, "\r\n\r\n"...)) // an error sticks
	_, err := out.Write(r.body)
	return err
}
