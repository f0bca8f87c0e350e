package otelhook

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/subject"
)

// What the conventions have no name for.
const (
	attemptKey   = attribute.Key("messaging.chanmq.message.attempt")
	eventKindKey = attribute.Key("chanmq.event.kind")
)

// metricAttributes describes op by its binding alone, so that the number of
// series does not grow with traffic. Spans have these too.
func metricAttributes(s step, op chanmq.Operation) []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 8)
	attrs = append(attrs, semconv.MessagingSystemNameKey.String(op.System), semconv.MessagingOperationName(s.name), s.typ)
	if subject.Wild(op.Address) {
		attrs = append(attrs, semconv.MessagingDestinationTemplate(op.Address))
	} else {
		attrs = append(attrs, semconv.MessagingDestinationName(op.Address))
	}
	if op.Group != "" && s == processing {
		attrs = append(attrs, semconv.MessagingConsumerGroupName(op.Group))
	}
	server, _, _ := strings.Cut(op.Server, ",") // the conventions have room for one
	if host, port, err := net.SplitHostPort(server); err == nil {
		number, _ := strconv.Atoi(port) // adapters give a number
		attrs = append(attrs, semconv.ServerAddress(host), semconv.ServerPort(number))
	} else if server != "" {
		attrs = append(attrs, semconv.ServerAddress(server))
	}
	return attrs
}

// messageAttributes are those that differ from one message to the next.
func messageAttributes(op chanmq.Operation) []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 4)
	attrs = append(attrs, semconv.MessagingMessageBodySize(op.Size))
	if subject.Wild(op.Address) && op.Name != "" {
		attrs = append(attrs, semconv.MessagingDestinationName(op.Name))
	}
	if op.ID != "" {
		attrs = append(attrs, semconv.MessagingMessageID(op.ID))
	}
	if op.Attempt > 0 {
		attrs = append(attrs, attemptKey.Int(op.Attempt))
	}
	return attrs
}

// errorTypes is in order of preference, since one error can be several of them.
var errorTypes = []struct {
	err  error
	name string
}{
	{context.DeadlineExceeded, "timeout"},
	{context.Canceled, "canceled"},
	{chanmq.ErrNoResponders, "no_responders"},
	{chanmq.ErrReplyLost, "reply_lost"},
	{chanmq.ErrHeldTooLong, "held_too_long"},
	{chanmq.ErrEncode, "encode"},
	{chanmq.ErrDecode, "decode"},
	{chanmq.ErrTooLarge, "too_large"},
	{chanmq.ErrInvalidName, "invalid_name"},
	{chanmq.ErrDenied, "denied"},
	{chanmq.ErrRefused, "refused"},
	{chanmq.ErrGone, "gone"},
	{chanmq.ErrClosed, "closed"},
}

// errorType classifies err without its text or a responder's code, of which there
// may be any number.
func errorType(err error) attribute.KeyValue {
	for _, known := range errorTypes {
		if errors.Is(err, known.err) {
			return semconv.ErrorTypeKey.String(known.name)
		}
	}
	if remote := new(*bind.RemoteError); errors.As(err, remote) {
		return semconv.ErrorTypeKey.String("remote")
	}
	return semconv.ErrorType(err)
}
