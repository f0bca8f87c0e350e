package wire

import (
	"encoding/binary"
	"sync"
	"time"
)

// A Message is a delivery or a return.
type Message struct {
	Properties
	Body       []byte
	RoutingKey string
	Consumer   []byte    // the consumer's tag
	Tag        uint64    // the delivery tag
	Arrived    time.Time // for the handler to set, if it cares
}

var messages = sync.Pool{New: func() any { return new(Message) }}

// Free gives m back for reuse. Its Body and strings stay valid; Headers and
// Consumer do not.
func (m *Message) Free() {
	*m = Message{Properties: Properties{Headers: m.Headers[:0]}, Consumer: m.Consumer[:0]}
	messages.Put(m)
}

// Properties are those of the basic class, but for user_id, which the broker
// lets only that user publish.
type Properties struct {
	ContentType, ContentEncoding string
	Headers                      Table
	Persistent                   bool
	Priority                     uint8
	CorrelationID, ReplyTo       string
	Expiration, MessageID        string
	Timestamp                    uint64
	Type, AppID                  string
}

// The flags that say which properties are present, in their order on the wire.
const (
	hasContentType = 1 << (15 - iota)
	hasContentEncoding
	hasHeaders
	hasDeliveryMode
	hasPriority
	hasCorrelationID
	hasReplyTo
	hasExpiration
	hasMessageID
	hasTimestamp
	hasType
	hasUserID
	hasAppID
)

const persistent = 2 // a delivery mode

func (p *Properties) append(dst []byte) []byte {
	at, flags := len(dst), uint16(0)
	dst = append(dst, 0, 0)
	text := func(flag uint16, s string) {
		if s != "" {
			dst, flags = appendShort(dst, s), flags|flag
		}
	}
	text(hasContentType, p.ContentType)
	text(hasContentEncoding, p.ContentEncoding)
	if len(p.Headers) > 0 {
		dst, flags = appendLong(dst, p.Headers), flags|hasHeaders
	}
	if p.Persistent {
		dst, flags = append(dst, persistent), flags|hasDeliveryMode
	}
	if p.Priority > 0 {
		dst, flags = append(dst, p.Priority), flags|hasPriority
	}
	text(hasCorrelationID, p.CorrelationID)
	text(hasReplyTo, p.ReplyTo)
	text(hasExpiration, p.Expiration)
	text(hasMessageID, p.MessageID)
	if p.Timestamp > 0 {
		dst, flags = binary.BigEndian.AppendUint64(dst, p.Timestamp), flags|hasTimestamp
	}
	text(hasType, p.Type)
	text(hasAppID, p.AppID)
	binary.BigEndian.PutUint16(dst[at:], flags)
	return dst
}

func (p *Properties) read(in *cursor, l *Lane) {
	flags := in.number(2)
	number := func(flag, size uint64) uint64 {
		if flags&flag == 0 {
			return 0
		}
		return in.number(size)
	}
	text := func(flag uint64) []byte { return in.take(number(flag, 1)) }

	p.ContentType = reuse(&l.contentType, text(hasContentType))
	p.ContentEncoding = string(text(hasContentEncoding))
	p.Headers = append(p.Headers[:0], in.take(number(hasHeaders, 4))...)
	p.Persistent = number(hasDeliveryMode, 1) == persistent
	p.Priority = uint8(number(hasPriority, 1))
	p.CorrelationID = l.conn.arena.text(text(hasCorrelationID))
	p.ReplyTo = reuse(&l.replyTo, text(hasReplyTo))
	p.Expiration = l.conn.arena.text(text(hasExpiration))
	p.MessageID = l.conn.arena.text(text(hasMessageID))
	p.Timestamp = number(hasTimestamp, 8)
	p.Type = string(text(hasType))
	text(hasUserID)
	p.AppID = string(text(hasAppID))
}
