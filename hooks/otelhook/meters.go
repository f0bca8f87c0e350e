package otelhook

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/semconv/v1.45.0/messagingconv"

	"github.com/chanmq/chanmq"
)

type meters struct {
	sent       messagingconv.ClientSentMessages
	sending    messagingconv.ClientOperationDuration
	consumed   messagingconv.ClientConsumedMessages
	processing messagingconv.ProcessDuration
	events     metric.Int64Counter
}

func newMeters(meter metric.Meter) (*meters, error) {
	// The conventions' buckets, in seconds. The SDK's default ones suit milliseconds.
	buckets := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
	var m meters
	var errs [5]error
	m.sent, errs[0] = messagingconv.NewClientSentMessages(meter)
	m.sending, errs[1] = messagingconv.NewClientOperationDuration(meter, buckets)
	m.consumed, errs[2] = messagingconv.NewClientConsumedMessages(meter)
	m.processing, errs[3] = messagingconv.NewProcessDuration(meter, buckets)
	m.events, errs[4] = meter.Int64Counter("chanmq.events", metric.WithUnit("{event}"),
		metric.WithDescription("Number of events, with one that concerns several messages counted for each."))
	return &m, errors.Join(errs[:]...)
}

// event leaves out the name, which under a wildcard can differ for each message.
func (m *meters) event(e chanmq.Event) {
	m.events.Add(context.Background(), int64(max(e.Count, 1)), metric.WithAttributes(eventKindKey.String(string(e.Kind))))
}
