package natsmq

import (
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// A delivery is what the reply subject of a consumer's message says:
//
//	$JS.ACK.[domain.account.]stream.consumer.count.sequence.delivery.time.pending
type delivery struct {
	prefix   string // up to count
	count    int
	sequence uint64
	stored   int64 // in Unix nanoseconds
}

func parseDelivery(reply string) (d delivery, ok bool) {
	rest, ok := strings.CutPrefix(reply, "$JS.ACK.")
	names := 2
	if dots := strings.Count(rest, "."); dots >= 8 {
		names = 4
	} else if dots != 6 {
		return delivery{}, false
	}
	token := func() (t string) {
		t, rest, _ = strings.Cut(rest, ".")
		return t
	}
	for range names {
		token()
	}
	d.prefix = reply[:len(reply)-len(rest)]
	count, countErr := strconv.Atoi(token())
	sequence, sequenceErr := strconv.ParseUint(token(), 10, 64)
	token()
	stored, storedErr := strconv.ParseInt(token(), 10, 64)
	if !ok || countErr != nil || sequenceErr != nil || storedErr != nil {
		return delivery{}, false
	}
	d.count, d.sequence, d.stored = count, sequence, stored
	return d, true
}

// storedID names a message that was published without an ID. The time sets it
// apart from one in an earlier stream of the same name.
func storedID(stream string, sequence uint64, stored int64) string {
	var buf [96]byte
	id := append(append(buf[:0], stream...), ':')
	id = append(strconv.AppendUint(id, sequence, 10), ':')
	return string(strconv.AppendInt(id, stored, 10))
}

var (
	bodyNak      = []byte("-NAK")
	bodyProgress = []byte("+WPI")
)

// ackBody returns what to publish to a delivery's reply subject.
func ackBody(o *adapters.Outcome, ackWait time.Duration, backOff []time.Duration) []byte {
	switch {
	case o.Op == adapters.Ack:
		return nil
	case o.Op == adapters.Extend:
		return bodyProgress
	case o.Op == adapters.Release || o.Delay <= 0:
		return bodyNak
	}
	// The server takes the AckWait off the delay, and then waits out the lease
	// of this delivery, which differs if the consumer has a BackOff.
	lease := ackWait
	if d, ok := parseDelivery(o.Token.Ref); ok && d.count > 0 && len(backOff) > 0 {
		lease = backOff[min(d.count, len(backOff))-1]
	}
	delay := nakDelay(o.Delay, lease, time.Now()) + ackWait - lease
	return append(strconv.AppendInt([]byte(`-NAK {"delay":`), int64(delay), 10), '}')
}

// nakDelay lengthens a delay so that a restart cannot cut it short. The server
// keeps its end less the lease, and stores that in whole seconds, rounded down.
func nakDelay(delay, lease time.Duration, now time.Time) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // much more overflows the server's clock
	switch {
	case delay < time.Second:
		return delay
	case delay >= 10*time.Second:
		return min(delay, century) + time.Second
	}
	return delay + time.Second - time.Duration(now.Add(delay-lease).Nanosecond())
}
