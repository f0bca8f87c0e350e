package natsmq

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// serviceGroup is the queue group of NATS micro, so that its instances of a
// service and ours share the load.
const serviceGroup = "q"

// timeoutToken begins the last token of our reply subjects. The inboxes of
// other clients have no hyphen there.
const timeoutToken = ".ttl-"

// replySubject returns PREFIX.INBOX.CORRELATION.ttl-MILLISECONDS. Any responder
// echoes it, and it saves every request and reply a header.
func replySubject(text *arena, prefix string, m *adapters.Message) string {
	ms := max(m.Timeout.Milliseconds(), 0)
	if m.Timeout%time.Millisecond > 0 || m.Timeout < 0 {
		ms++
	}
	return text.number(uint64(ms), prefix, m.ReplyTo, ".", m.CorrelationID, timeoutToken)
}

// timeLeft returns how long the caller will still wait, as Message.Timeout
// does, for a request that arrived a while ago.
func timeLeft(reply string, waited time.Duration) time.Duration {
	digits, ok := strings.CutPrefix(reply[max(strings.LastIndexByte(reply, '.'), 0):], timeoutToken)
	if !ok {
		return 0
	}
	ms, err := strconv.ParseUint(digits, 10, 43) // more would overflow a Duration
	if err != nil || ms == 0 {
		return 0
	}
	if left := time.Duration(ms)*time.Millisecond - waited; left > 0 {
		return left
	}
	return -1
}

var streamAck = regexp.MustCompile(
	`^\{(?:"error":\{.*\},)?"stream":"([^"]+)", ?(?:"domain":"[^"]*", ?)?"seq": ?\d+(?:, ?"duplicate": ?true)?\}$`)

// ackingStream returns the stream's name if body has the form of a stream's
// answer to a publish.
func ackingStream(body []byte) string {
	const longest = 1024
	if len(body) > longest || !bytes.HasPrefix(body, []byte(`{"stream":"`)) && !bytes.HasPrefix(body, []byte(`{"error":{"code":`)) {
		return ""
	}
	if match := streamAck.FindSubmatch(body); match != nil {
		return string(match[1])
	}
	return ""
}

// An ackFilter tells replies from the acks of a stream that captures a
// service's subject, which reach the same inbox first.
type ackFilter struct {
	service atomic.Value // the subject, set by the publisher of the requests
	streams []string     // known to capture it
	asked   time.Time
}

// isAck asks the server before it judges, since a true reply may have the same
// form. If the server will not say, the form decides.
func (f *ackFilter) isAck(ctx context.Context, c *conn, body []byte) bool {
	stream := ackingStream(body)
	if stream == "" || slices.Contains(f.streams, stream) {
		return stream != ""
	}
	service, _ := f.service.Load().(string)
	if service == "" || time.Since(f.asked) < time.Second {
		return false
	}
	streams, err := c.streamNames(ctx, service)
	if errors.Is(err, adapters.ErrDenied) {
		streams = []string{stream}
	}
	f.streams = streams
	if !slices.Contains(streams, stream) {
		f.asked = time.Now()
		return false
	}
	c.warn(service, "stream %q stores the requests to %q, so a missing responder shows only as a time-out; "+
		"give the service a subject that no stream captures", stream, service)
	return true
}
