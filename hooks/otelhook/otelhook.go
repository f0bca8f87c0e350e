// Package otelhook reports a connection's work to OpenTelemetry, by version 1.45
// of the semantic conventions for messaging.
//
// Each send and each request gets a span, whose context travels in the message's
// headers. Each attempt at handling a message gets a child of that span, which is
// in the message's Context, so whatever is sent with that context joins the trace.
package otelhook

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/chanmq/chanmq"
)

const scope = "github.com/chanmq/chanmq/hooks/otelhook"

// Config says where telemetry goes. The zero Config is ready to use.
type Config struct {
	// TracerProvider and MeterProvider default to the global ones.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider

	// Propagator writes and reads the headers. The default is W3C Trace Context
	// and Baggage, not the global propagator, which carries nothing until it is set.
	Propagator propagation.TextMapPropagator
}

// New returns hooks to give [chanmq.WithHooks], for any number of connections.
func New(cfg Config) (chanmq.Hooks, error) {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if cfg.Propagator == nil {
		cfg.Propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}
	m, err := newMeters(cfg.MeterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)))
	if err != nil {
		return chanmq.Hooks{}, fmt.Errorf("otelhook: create instruments: %w", err)
	}
	o := &observer{
		tracer:     cfg.TracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		propagator: cfg.Propagator,
		fields:     cfg.Propagator.Fields(),
		meters:     m,
	}
	return chanmq.Hooks{Send: o.send, Receive: o.receive, Event: m.event}, nil
}

type observer struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	fields     []string // the headers that propagator writes
	meters     *meters
}

// A step is one of the four things that get a span.
type step struct {
	name string
	typ  attribute.KeyValue
	kind trace.SpanKind
}

var (
	sending    = step{"send", semconv.MessagingOperationTypeSend, trace.SpanKindProducer}
	requesting = step{"request", semconv.MessagingOperationTypeSend, trace.SpanKindClient}
	processing = step{"process", semconv.MessagingOperationTypeProcess, trace.SpanKindConsumer}
	responding = step{"respond", semconv.MessagingOperationTypeProcess, trace.SpanKindServer}
)

func (o *observer) send(ctx context.Context, op chanmq.Operation) func(error) {
	s := sending
	if op.Request {
		s = requesting
	}
	header := carrier(op.Header)
	// A message that is replayed or passed on has the headers of an earlier send.
	// That send is the parent if ctx has none, and a link if it is in another trace.
	var opts []trace.SpanStartOption
	earlier := o.extract(ctx, header)
	if parent := trace.SpanContextFromContext(ctx); !parent.IsValid() {
		ctx = earlier
	} else if link := trace.LinkFromContext(earlier); link.SpanContext.IsValid() && link.SpanContext.TraceID() != parent.TraceID() {
		opts = append(opts, trace.WithLinks(link))
	}
	attrs := metricAttributes(s, op)
	ctx, span := o.start(ctx, s, op, attrs, opts...)
	header.remove(o.fields) // or an old tracestate would go with the new traceparent
	o.propagator.Inject(ctx, header)

	start := time.Now()
	return func(err error) {
		set := attribute.NewSet(finish(span, attrs, err)...)
		o.meters.sent.AddSet(ctx, 1, set)
		o.meters.sending.RecordSet(ctx, time.Since(start).Seconds(), set)
	}
}

func (o *observer) receive(ctx context.Context, op chanmq.Operation) (context.Context, func(error)) {
	s := processing
	if op.Request {
		s = responding
	}
	ctx = o.extract(ctx, op.Header)
	var opts []trace.SpanStartOption
	if sender := trace.LinkFromContext(ctx); sender.SpanContext.IsValid() {
		opts = append(opts, trace.WithLinks(sender))
	}
	attrs := metricAttributes(s, op)
	ctx, span := o.start(ctx, s, op, attrs, opts...)
	o.meters.consumed.AddSet(ctx, 1, attribute.NewSet(attrs...))

	start := time.Now()
	return ctx, func(err error) {
		o.meters.processing.RecordSet(ctx, time.Since(start).Seconds(), attribute.NewSet(finish(span, attrs, err)...))
	}
}

// extract returns ctx with the span that the headers name, or with none. A
// receiver's own ctx may have the span of the code that made the binding.
func (o *observer) extract(ctx context.Context, header carrier) context.Context {
	return o.propagator.Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), header)
}

func (o *observer) start(ctx context.Context, s step, op chanmq.Operation, attrs []attribute.KeyValue, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	opts = append(opts, trace.WithSpanKind(s.kind), trace.WithAttributes(attrs...), trace.WithAttributes(messageAttributes(op)...))
	return o.tracer.Start(ctx, s.name+" "+op.Address, opts...)
}

// finish ends span, and returns attrs with the outcome.
func finish(span trace.Span, attrs []attribute.KeyValue, err error) []attribute.KeyValue {
	if err != nil {
		kind := errorType(err)
		attrs = append(attrs, kind)
		span.SetAttributes(kind)
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
	return attrs
}
