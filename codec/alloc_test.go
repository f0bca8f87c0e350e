//go:build !race

// The race detector makes sync.Pool drop values, so allocations vary under it.

package codec

import "testing"

func allocations[T any](t *testing.T, c Codec[T], v T) (appending, decoding float64) {
	t.Helper()
	buf := encode(t, c, v)
	appending = testing.AllocsPerRun(100, func() { buf, _ = c.Append(buf[:0], v) })
	decoding = testing.AllocsPerRun(100, func() { _, _ = c.Decode(buf) })
	wantDecoded(t, c, buf, v)
	return appending, decoding
}

func TestJSONAllocatesOnlyTheValue(t *testing.T) {
	const inValue = 8 // six strings and two slices
	if appending, decoding := allocations(t, JSON[order](), sampleOrder(1)); appending > 0 || decoding > inValue {
		t.Errorf("%v allocations to append and %v to decode; want 0 and %d", appending, decoding, inValue)
	}
}

func TestGobStaysWarm(t *testing.T) {
	v := event{Data: sampleOrder(1)}
	a, d := allocations(t, Gob[event](), v)
	coldA, coldD := allocations(t, newGobEachTime[event](), v)
	if 8*(a+d) > coldA+coldD {
		t.Errorf("%v+%v allocations, against %v+%v with a new encoder and decoder", a, d, coldA, coldD)
	}
}
