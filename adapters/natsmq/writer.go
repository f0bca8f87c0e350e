package natsmq

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// A writer puts one publisher's messages in the connection's buffer, without
// allocating for each.
type writer struct {
	*conn
	addr     adapters.Address
	mark     string // of the group that alone may see the messages
	scopeIDs bool
	text     arena

	checked string // the last subject that was found good
	msg     nats.Msg
	values  []string
}

func (c *conn) newWriter(a adapters.Address) writer {
	return writer{conn: c, addr: a, mark: groupMark(a), msg: nats.Msg{Header: nats.Header{}}}
}

// subject returns where m goes. A copy for one group may have only its topic's
// name, and then any subject within the topic will do.
func (w *writer) subject(m *adapters.Message) string {
	if w.mark != "" && m.Name == w.addr.Name {
		return strings.NewReplacer("*", "_", ">", "_").Replace(m.Name)
	}
	return m.Name
}

// write returns a permanent error if m is at fault, and any other if the
// connection is.
func (w *writer) write(m *adapters.Message, reply string) error {
	subject := w.subject(m)
	if err := w.check(subject); err != nil {
		return fmt.Errorf("%w: %w", adapters.ErrInvalidName, err)
	}
	var err error
	switch {
	case m.ID != "" || len(m.Header) > 0 || w.mark != "":
		err = w.writeWithHeader(m, subject, reply)
	case reply != "":
		err = w.nc.PublishRequest(subject, reply, m.Body)
	default:
		err = w.nc.Publish(subject, m.Body)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("%w: it has %d bytes, and the server's max_payload is %d, headers included",
			adapters.ErrTooLarge, size(m), w.nc.MaxPayload())
	case errors.Is(err, nats.ErrBadSubject):
		return fmt.Errorf("%w: %w", adapters.ErrInvalidName, err)
	case errors.Is(err, nats.ErrHeadersNotSupported), errors.Is(err, nats.ErrBadHeaderMsg):
		return fmt.Errorf("%w: %w", adapters.ErrRefused, err)
	}
	return w.lost()
}

func (w *writer) check(subject string) error {
	switch {
	case w.addr.Kind == adapters.Inbox:
		if len(subject) > maxReplySubject {
			return fmt.Errorf("the reply subject is %d bytes long, and the limit is %d", len(subject), maxReplySubject)
		}
	case subject != w.checked || subject == "":
		if err := checkConcrete(w.addr.Name, subject); err != nil {
			return err
		}
		w.checked = subject
	}
	return nil
}

func (w *writer) writeWithHeader(m *adapters.Message, subject, reply string) error {
	if n := size(m); n > w.maxPayload && int64(n) > w.nc.MaxPayload() {
		return nats.ErrMaxPayload // before any of it is copied
	}
	if m.ID != "" {
		id := encodeID(m.ID, subject)
		if w.scopeIDs {
			id = w.text.join(id, idScope, subject)
		}
		w.set(headerID, id)
	}
	if w.mark != "" {
		w.set(headerOnly, w.mark)
	}
	for key, value := range m.Header {
		w.set(encodeKey(key, w.addr.Kind == adapters.Inbox, len(m.Body) == 0), encodeValue(value))
	}
	w.msg.Subject, w.msg.Reply, w.msg.Data = subject, reply, m.Body
	err := w.nc.PublishMsg(&w.msg)
	clear(w.msg.Header)
	clear(w.values)
	w.msg.Data, w.values = nil, w.values[:0]
	return err
}

func (w *writer) set(key, value string) {
	w.values = append(w.values, value)
	w.msg.Header[key] = w.values[len(w.values)-1:]
}

// size is a lower bound on what m takes on the wire.
func size(m *adapters.Message) int {
	n := len(m.Body) + len(m.ID)
	for key, value := range m.Header {
		n += len(key) + len(value)
	}
	return n
}

// An arena makes short strings out of shared blocks, since nats.go takes
// subjects only as strings.
type arena struct{ block strings.Builder }

func (a *arena) join(parts ...string) string {
	start := a.add(0, parts)
	return a.block.String()[start:]
}

// number returns the parts followed by n in decimal.
func (a *arena) number(n uint64, parts ...string) string {
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], n, 10)
	start := a.add(len(digits), parts)
	a.block.Write(digits)
	return a.block.String()[start:]
}

func (a *arena) add(spare int, parts []string) (start int) {
	const blockSize = 4096
	for _, part := range parts {
		spare += len(part)
	}
	if a.block.Cap()-a.block.Len() < spare {
		a.block.Reset()
		a.block.Grow(max(spare, blockSize))
	}
	start = a.block.Len()
	for _, part := range parts {
		a.block.WriteString(part)
	}
	return start
}
