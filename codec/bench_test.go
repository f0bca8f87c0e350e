package codec

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"reflect"
	"testing"
)

// funcCodec makes a baseline out of a pair of functions.
type funcCodec[T any] struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}

func (c funcCodec[T]) Append(_ []byte, v T) ([]byte, error) { return c.marshal(&v) }
func (funcCodec[T]) ContentType() string                    { return "" }
func (c funcCodec[T]) Decode(data []byte) (v T, err error) {
	err = c.unmarshal(data, &v)
	return v, err
}

func newGobEachTime[T any]() Codec[T] {
	return funcCodec[T]{
		marshal: func(v any) ([]byte, error) {
			var buf bytes.Buffer
			err := gob.NewEncoder(&buf).Encode(v)
			return buf.Bytes(), err
		},
		unmarshal: func(data []byte, v any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(v) },
	}
}

func roundTrips[T any](c Codec[T], v T) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		var buf []byte
		var got T
		var err error
		for b.Loop() {
			if buf, err = c.Append(buf[:0], v); err != nil {
				b.Fatal(err)
			}
			if got, err = c.Decode(buf); err != nil {
				b.Fatal(err)
			}
		}
		if !reflect.DeepEqual(got, v) {
			b.Fatalf("got %+v, want %+v", got, v)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	v := sampleOrder(123456)
	b.Run("JSON", roundTrips(JSON[order](), v))
	b.Run("JSON-plain", roundTrips(funcCodec[order]{json.Marshal, json.Unmarshal}, v))
	b.Run("Gob", roundTrips(Gob[order](), v))
	b.Run("Gob-plain", roundTrips(newGobEachTime[order](), v))
	b.Run("GobInterface", roundTrips(Gob[event](), event{Data: v}))
	b.Run("GobInterface-plain", roundTrips(newGobEachTime[event](), event{Data: v}))
	b.Run("Raw", roundTrips(Raw[[]byte](), make([]byte, 256)))
}
