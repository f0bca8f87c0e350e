// Package codec turns typed values into message bodies and back.
//
// The body at the broker is exactly the codec's bytes, so programs that do not
// use chanmq can read and write it. [JSON], [Gob] and [Raw] are built in, and
// any other format plugs in by implementing [Codec].
package codec

import (
	"reflect"
	"sync"
)

// MaxDepth is how deeply a value may nest under [JSON] and [Gob]. Each struct,
// slice, array and map is a level, and under Gob so is each interface value.
// Decode refuses a deeper body, and Append a deeper value.
const MaxDepth = 10_000

// A Codec encodes and decodes values of one type. It must be safe for
// concurrent use.
//
// A Codec may also have the method
//
//	Check() error
//
// which reports whether values of type T can make the round trip at all. The
// functions of package bind call it once, and refuse a codec whose Check fails.
// The built-in codecs all have it.
type Codec[T any] interface {
	// Append appends the encoding of v to dst and returns the extended slice.
	// It must not change the bytes already in dst, nor keep dst.
	Append(dst []byte, v T) ([]byte, error)

	// Decode reads one whole message body. The caller reuses data afterwards,
	// so Decode must not change it or keep it, and the value must not alias it.
	// The error is logged, so its text should not quote data.
	Decode(data []byte) (T, error)

	// ContentType returns the media type of the encoding, such as
	// "application/json", for brokers that carry one.
	ContentType() string
}

// instances holds one value for each instantiation of a built-in codec, so that
// its pools stay warm however often a program calls JSON or Gob.
var instances sync.Map // reflect.Type of C → *C

func instance[C any](build func() *C) *C {
	key := reflect.TypeFor[C]()
	c, ok := instances.Load(key)
	if !ok {
		c, _ = instances.LoadOrStore(key, build())
	}
	return c.(*C)
}
