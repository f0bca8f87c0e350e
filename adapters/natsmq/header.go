package natsmq

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

const (
	headerID           = "Nats-Msg-Id"
	headerStatus       = "Status" // where nats.go puts the code of a control message
	headerDescription  = "Description"
	headerServiceError = "Nats-Service-Error"
	headerServiceCode  = "Nats-Service-Error-Code"

	// headerOnly holds the mark of the one group that a message is for.
	headerOnly = "Chanmq-Only-For"

	// A key or value that NATS would alter or act on is URL-escaped, behind one
	// of these. All others travel as they are.
	escapedKey   = "Chanmq-Key-"
	escapedValue = "chanmq%:"

	// idScope comes between an ID and the subject within which it is unique.
	idScope = "@"
)

// groupMark identifies a's group among all that can see its messages.
func groupMark(a adapters.Address) string {
	if a.Group == "" {
		return ""
	}
	return a.Group + " " + a.Name
}

// forOthers reports whether h addresses its message to a group other than mark's.
func forOthers(h nats.Header, mark string) bool {
	only := h.Get(headerOnly)
	return only != "" && only != mark
}

// status returns the code of a control message, or "" for any other.
func status(m *nats.Msg) string {
	if len(m.Data) > 0 || m.Reply != "" {
		return ""
	}
	return m.Header.Get(headerStatus)
}

// reachedNobody reports whether m is the server's word that a request found no
// subscriber. A responder can send "Status: 503" as a header, which nats.go parses
// alike; the server's is on the first line, and so shorter on the wire.
func reachedNobody(m *nats.Msg) bool {
	const saved = len(headerStatus+": 503\r\n") - len(" 503")
	return status(m) == "503" && m.Size() <= (&nats.Msg{Subject: m.Subject, Reply: m.Reply, Header: m.Header}).Size()-saved
}

// encodeKey returns the wire form of a user's key. In a reply, failures take
// the names that NATS micro gives them.
func encodeKey(key string, reply, emptyBody bool) string {
	switch {
	case reply && key == adapters.HeaderError:
		return headerServiceError
	case reply && key == adapters.HeaderErrorCode:
		return headerServiceCode
	case key == "", key == headerOnly, emptyBody && key == headerStatus,
		serversOwn(key), strings.HasPrefix(key, escapedKey), strings.ContainsFunc(key, notInKey):
		return escapedKey + strings.ReplaceAll(url.QueryEscape(key), "-", "%2D")
	}
	return key
}

func serversOwn(key string) bool { return len(key) >= 5 && strings.EqualFold(key[:5], "Nats-") }

func notInKey(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

func encodeValue(v string) string {
	if v == "" || v[0] != ' ' && v[len(v)-1] != ' ' && !strings.HasPrefix(v, escapedValue) && plainText(v) {
		return v
	}
	return escapedValue + url.QueryEscape(v)
}

func plainText(v string) bool {
	for i := range len(v) {
		if v[i] < ' ' || v[i] == 0x7f {
			return false
		}
	}
	return utf8.ValidString(v)
}

// unescape undoes the escaping behind prefix. Text that only looks escaped is
// left as it is.
func unescape(s, prefix string) string {
	if rest, ok := strings.CutPrefix(s, prefix); ok {
		if text, err := url.QueryUnescape(rest); err == nil {
			return text
		}
	}
	return s
}

// encodeID returns the wire form of an ID, which never looks scoped.
func encodeID(id, subject string) string {
	if _, scoped := cutScope(id, subject); scoped {
		return escapedValue + url.QueryEscape(id)
	}
	return encodeValue(id)
}

func cutScope(id, subject string) (string, bool) {
	if rest, ok := strings.CutSuffix(id, subject); ok {
		if bare, ok := strings.CutSuffix(rest, idScope); ok {
			return bare, true
		}
	}
	return id, false
}

// decodeHeader fills in m's ID and Header. Its Name must be set.
func decodeHeader(m *adapters.Message, h nats.Header, reply bool) {
	for key, values := range h {
		value := strings.Join(values, ", ")
		switch {
		case key == headerID:
			id, _ := cutScope(value, m.Name)
			m.ID = unescape(id, escapedValue)
			continue
		case reply && key == headerServiceError:
			key = adapters.HeaderError
		case reply && key == headerServiceCode:
			key = adapters.HeaderErrorCode
		case key == headerOnly, serversOwn(key):
			continue
		}
		if m.Header == nil {
			m.Header = make(map[string]string, len(h))
		}
		m.Header[unescape(key, escapedKey)] = unescape(value, escapedValue)
	}
}
