package otelhook_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/memmq"
	"github.com/chanmq/chanmq/hooks/otelhook"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a connection with the hooks on a real SDK.
type rig struct {
	t       *testing.T
	conn    *chanmq.Conn
	hooks   chanmq.Hooks
	tracer  trace.Tracer
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
	settle  func() // returns once the work so far has been recorded
}

// newRig opens url. When the test ends, it checks that every span has ended.
func newRig(t *testing.T, url string) *rig {
	r := &rig{t: t, spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
	r.tracer = traces.Tracer("test")
	r.hooks = must(otelhook.New(otelhook.Config{
		TracerProvider: traces,
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics)),
	}))
	r.conn = must(chanmq.Open(t.Context(), url, chanmq.WithHooks(r.hooks), chanmq.WithLogger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() {
		_ = r.conn.Close() // some tests leave values unsent
		if started, ended := len(r.spans.Started()), len(r.spans.Ended()); started != ended {
			t.Errorf("%d spans started and %d ended", started, ended)
		}
	})
	return r
}

// run calls f on an in-memory broker, under synctest.
func run(t *testing.T, f func(*testing.T, context.Context, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "mem://")
		r.settle = synctest.Wait
		f(t, t.Context(), r)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (r *rig) ended(name string, want int) (spans []sdktrace.ReadOnlySpan) {
	r.t.Helper()
	r.settle()
	var names []string
	for _, span := range r.spans.Ended() {
		if names = append(names, span.Name()); span.Name() == name {
			spans = append(spans, span)
		}
	}
	if len(spans) != want {
		r.t.Fatalf("want %d spans named %q among %q", want, name, names)
	}
	return spans
}

func (r *rig) span(name string) sdktrace.ReadOnlySpan {
	r.t.Helper()
	return r.ended(name, 1)[0]
}

func wantChild(t *testing.T, child sdktrace.ReadOnlySpan, parent trace.SpanContext, kind trace.SpanKind) {
	t.Helper()
	if child.Parent().SpanID() != parent.SpanID() || child.SpanContext().TraceID() != parent.TraceID() || child.SpanKind() != kind {
		t.Errorf("%s is a %v span under %v; want a %v span under %v", child.Name(), child.SpanKind(), child.Parent().SpanID(), kind, parent.SpanID())
	}
}

// wantAttributes takes "" to mean that a key must be absent.
func wantAttributes(t *testing.T, span sdktrace.ReadOnlySpan, want map[attribute.Key]string) {
	t.Helper()
	got := map[attribute.Key]string{}
	for _, kv := range span.Attributes() {
		got[kv.Key] = kv.Value.String()
	}
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s has %s=%q, want %q", span.Name(), key, got[key], value)
		}
	}
}

// series returns a metric's sums or sample counts, by the value of one attribute.
// It fails if any other attribute tells two series apart.
func (r *rig) series(name string, by attribute.Key) map[string]int64 {
	r.t.Helper()
	r.settle()
	var all metricdata.ResourceMetrics
	if err := r.metrics.Collect(r.t.Context(), &all); err != nil {
		r.t.Fatal(err)
	}
	counts := map[string]int64{}
	add := func(set attribute.Set, n int64) {
		value, _ := set.Value(by)
		if _, seen := counts[value.AsString()]; seen {
			r.t.Errorf("%s has a second series: %v", name, set.ToSlice())
		}
		counts[value.AsString()] = n
	}
	for _, m := range all.ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, int64(p.Count))
			}
			if m.Unit != "s" || data.DataPoints[0].Bounds[0] != 0.005 {
				r.t.Errorf("%s is in %q, with buckets %v", name, m.Unit, data.DataPoints[0].Bounds)
			}
		}
	}
	return counts
}
