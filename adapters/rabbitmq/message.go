package rabbitmq

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// HeaderPriority is the header that stands for a message's AMQP priority, from
// "1" to "255", when sending and when receiving.
const HeaderPriority = "Amqp-Priority"

// The adapter's own headers, which the program never sees.
const (
	headerTimeout = "Chanmq-Timeout"     // milliseconds that the caller will wait
	headerLongID  = "Chanmq-Long-Id"     // an ID too long for message_id
	headerKey     = "Chanmq-Routing-Key" // of a topic's message that was sent straight to a group's queue
	headerEscaped = "Chanmq-Escaped-"    // with a number; holds KEY=VALUE, with KEY escaped as in a query
)

// headerDeliveryCount is how often a quorum queue has had a message back.
const headerDeliveryCount = "x-delivery-count"

// brokers reports whether the broker acts on a header or keeps it for itself.
// A copy that kept x-death could be taken for a cycle and dropped.
func brokers(key string) bool {
	switch key {
	case "CC", "BCC", "x-death", "x-acquired-count", headerDeliveryCount:
		return true
	}
	return strings.HasPrefix(key, "x-first-death-") || strings.HasPrefix(key, "x-last-death-")
}

func needsEscape(key string) bool {
	switch key {
	case "", headerTimeout, headerLongID, headerKey:
		return true
	}
	return brokers(key) || strings.HasPrefix(key, headerEscaped) || len(key) > wire.MaxShort || !utf8.ValidString(key)
}

// properties translates what m says about itself, appending headers to table.
func properties(m *adapters.Message, table wire.Table) wire.Properties {
	p := wire.Properties{MessageID: m.ID, CorrelationID: m.CorrelationID, Headers: table}
	if len(m.ID) > wire.MaxShort {
		p.MessageID, p.Headers = "", p.Headers.Add(headerLongID, m.ID)
	}
	if len(m.ContentType) <= wire.MaxShort {
		p.ContentType = m.ContentType
	}
	if m.Timeout != 0 {
		p.Expiration = strconv.FormatInt(ttl(max(m.Timeout, 1)), 10)
		p.Headers = p.Headers.Add(headerTimeout, p.Expiration)
	}
	escaped := 0
	for key, value := range m.Header {
		switch {
		case key == HeaderPriority && priority(value) > 0:
			p.Priority = priority(value)
		case needsEscape(key):
			escaped++
			p.Headers = p.Headers.Add(headerEscaped+strconv.Itoa(escaped), url.QueryEscape(key)+"="+value)
		default:
			p.Headers = p.Headers.Add(key, value)
		}
	}
	return p
}

// priority returns 0 for text that would not come back the same from a number.
func priority(text string) uint8 {
	n, err := strconv.ParseUint(text, 10, 8)
	if err != nil || text[0] == '0' {
		return 0
	}
	return uint8(n)
}

// translate fills m from a delivery. Its Name is the routing key.
func translate(m *adapters.Message, d *wire.Message) {
	m.Name, m.ID, m.ContentType, m.Body = d.RoutingKey, d.MessageID, d.ContentType, d.Body
	m.ReplyTo, m.CorrelationID, m.Token.Seq = d.ReplyTo, d.CorrelationID, d.Tag
	if d.Priority > 0 {
		setHeader(m, HeaderPriority, strconv.Itoa(int(d.Priority)))
	}
	for key, value := range d.Headers.All() {
		switch key := string(key); {
		case key == headerDeliveryCount:
			m.Deliveries = count(value) + 1
		case brokers(key):
		case key == headerLongID:
			m.ID = value.Text()
		case key == headerKey:
			m.Name = value.Text()
		case key == headerTimeout:
			if ms, err := strconv.ParseUint(value.Text(), 10, 32); err == nil {
				m.Timeout = cmp.Or(time.Duration(ms)*time.Millisecond, -1)
			}
		default:
			key, text := unescape(key, value.Text())
			setHeader(m, key, text)
		}
	}
}

func unescape(key, value string) (string, string) {
	if strings.HasPrefix(key, headerEscaped) {
		escapedKey, realValue, ok := strings.Cut(value, "=")
		if realKey, err := url.QueryUnescape(escapedKey); ok && err == nil {
			return realKey, realValue
		}
	}
	return key, value
}

func setHeader(m *adapters.Message, key, value string) {
	if m.Header == nil {
		m.Header = map[string]string{}
	}
	m.Header[key] = value
}

// count reads a header that counts something, and takes nonsense as 0.
func count(f wire.Field) int {
	n, err := strconv.ParseUint(f.Text(), 10, 30)
	if err != nil {
		return 0
	}
	return int(n)
}

// header returns a delivery's header, or nil.
func header(d *wire.Message, name string) wire.Field {
	for key, value := range d.Headers.All() {
		if string(key) == name {
			return value
		}
	}
	return nil
}
