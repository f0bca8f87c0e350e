// Package envelope carries metadata on brokers that have no headers.
//
// An envelope is one line of text, then the body:
//
//	chanmq/1 id=42&h.Tenant=acme\n{"n":1}
//
// The line holds URL-escaped pairs: id, reply, corr, timeout (milliseconds),
// deadline (Unix milliseconds), h.KEY for each header, and base64=1 if the body
// is in standard base64. Unknown keys are ignored.
package envelope

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

const (
	family = "chanmq/"
	magic  = family + "1 "

	// MaxLine is the longest first line that Open accepts.
	MaxLine = 256 << 10
)

// Needed reports whether m cannot travel as its bare body: it has metadata, or
// is empty, or would be taken for an envelope.
func Needed(m *adapters.Message) bool {
	return m.ID != "" || m.ReplyTo != "" || m.CorrelationID != "" || m.Timeout != 0 || len(m.Header) > 0 ||
		len(m.Body) == 0 || isEnvelope(m.Body)
}

// isEnvelope reports whether data begins as an envelope of any version does.
func isEnvelope(data []byte) bool {
	rest, ok := bytes.CutPrefix(data, []byte(family))
	if !ok {
		return false
	}
	after := bytes.TrimLeft(rest, "0123456789")
	return len(after) < len(rest) && len(after) > 0 && after[0] == ' '
}

// Append appends m in an envelope. With inBase64 the result is all ASCII text,
// whatever the body holds. The caller checks the first line against MaxLine.
func Append(dst []byte, m *adapters.Message, now time.Time, inBase64 bool) []byte {
	dst = append(dst, magic...)
	first := len(dst)
	for _, f := range [...][2]string{{"id=", m.ID}, {"reply=", m.ReplyTo}, {"corr=", m.CorrelationID}} {
		if f[1] != "" {
			dst = append(appendEscaped(append(dst, f[0]...), f[1]), '&')
		}
	}
	if m.Timeout != 0 {
		// Rounded up, so that a responder never gives up before its caller.
		dst = strconv.AppendInt(append(dst, "timeout="...), m.Timeout.Milliseconds()+1, 10)
		dst = strconv.AppendInt(append(dst, "&deadline="...), now.Add(m.Timeout).UnixMilli()+1, 10)
		dst = append(dst, '&')
	}
	if len(m.Header) > 0 {
		dst = appendHeader(dst, m.Header)
	}
	if inBase64 {
		return base64.StdEncoding.AppendEncode(append(dst, "base64=1\n"...), m.Body)
	}
	dst = dst[:max(len(dst)-1, first)] // the last &
	return append(append(dst, '\n'), m.Body...)
}

func appendHeader(dst []byte, header map[string]string) []byte {
	keys := make([]string, 0, 16) // on the stack
	for key := range header {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		dst = append(appendEscaped(append(dst, "h."...), key), '=')
		dst = append(appendEscaped(dst, header[key]), '&')
	}
	return dst
}

// appendEscaped is url.QueryEscape without its allocation.
func appendEscaped(dst []byte, s string) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range []byte(s) {
		switch {
		case 'a' <= c|0x20 && c|0x20 <= 'z', '0' <= c && c <= '9', c == '-', c == '_', c == '.', c == '~':
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}

// Open fills m from data, which it keeps. Data that is no envelope becomes the
// body. So does a damaged envelope, and then m.Err says what is wrong with it.
func Open(m *adapters.Message, data []byte, now time.Time) {
	m.Body = data
	if !isEnvelope(data) {
		return
	}
	opened := *m
	if err := open(&opened, data, now); err != nil {
		m.Err = fmt.Errorf("damaged envelope: %w", err)
		return
	}
	*m = opened
}

func open(m *adapters.Message, data []byte, now time.Time) error {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return errors.New("its version is not 1; upgrade chanmq on this receiver")
	}
	end := bytes.IndexByte(rest[:min(len(rest), MaxLine)], '\n')
	if end < 0 {
		return fmt.Errorf("its first line does not end within %d bytes", MaxLine)
	}
	m.Body = rest[end+1:]
	inBase64 := false
	for pair := range strings.SplitSeq(strings.TrimSuffix(string(rest[:end]), "\r"), "&") {
		key, value, _ := strings.Cut(pair, "=")
		key, keyErr := url.QueryUnescape(key)
		value, valueErr := url.QueryUnescape(value)
		if keyErr != nil || valueErr != nil {
			return errors.New("its first line has a bad % escape")
		}
		if key == "base64" {
			inBase64 = value == "1"
		} else if err := set(m, key, value, now); err != nil {
			return err
		}
	}
	if inBase64 {
		var err error
		if m.Body, err = base64.StdEncoding.AppendDecode(nil, m.Body); err != nil {
			return errors.New("its body is not base64")
		}
	}
	return nil
}

func set(m *adapters.Message, key, value string, now time.Time) error {
	switch key {
	case "id":
		m.ID = value
	case "reply":
		m.ReplyTo = value
	case "corr":
		m.CorrelationID = value
	case "timeout", "deadline":
		ms, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return fmt.Errorf("its %s is not a number", key)
		}
		// These brokers cannot say how long a request was queued, so the
		// deadline must be trusted; the timeout caps it if our clock is behind.
		left := time.UnixMilli(ms).Sub(now)
		if key == "timeout" {
			left = time.UnixMilli(ms).Sub(time.UnixMilli(0))
		}
		if left == 0 {
			left = -1
		}
		if m.Timeout == 0 || left < m.Timeout {
			m.Timeout = left
		}
	default:
		if name, ok := strings.CutPrefix(key, "h."); ok {
			if m.Header == nil {
				m.Header = map[string]string{}
			}
			m.Header[name] = value
		}
	}
	return nil
}
