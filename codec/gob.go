package codec

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/chanmq/chanmq/codec/internal/gobwire"
)

// Gob returns the codec whose message body is an [encoding/gob] stream of one
// value, with its type definitions. A plain gob.Decoder reads any one message,
// and Decode reads what a new gob.Encoder writes, from other versions of the
// type too. The work of describing and compiling types is done once, not for
// each message.
//
// Gob's own rules apply: both ends must [encoding/gob.Register] the types that
// interface fields hold, a nil pointer cannot be sent, and a field that is an
// empty slice or points to a zero number or string arrives as nil.
//
// Check refuses an interface as T; make it a field of a struct.
func Gob[T any]() Codec[T] { return instance(newGob[T]) }

// gobKeepLimit bounds the bytes of messages that one pooled writer or reader
// keeps alive. A message beyond it takes far longer than starting cold.
const gobKeepLimit = 1 << 20

type gobCodec[T any] struct {
	writers sync.Pool // of *gobWriter[T]
	readers sync.Pool // of *gobReader[T]
	check   func() error
}

func newGob[T any]() *gobCodec[T] {
	t := reflect.TypeFor[T]()
	unbounded, fresh := gobShapeOf(t).unbounded, mayKeepAddress(t, gobDecoder, binaryUnmarshaler)
	c := new(gobCodec[T])
	c.check = sync.OnceValue(func() error {
		return checkType("gob", t, "use a concrete type, or a struct with the interface as a field and gob.Register for its types", gobRule)
	})
	c.writers.New = func() any { return newGobWriter[T](unbounded) }
	c.readers.New = func() any { return newGobReader[T](fresh) }
	return c
}

func (c *gobCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	w := c.writers.Get().(*gobWriter[T])
	out, err := w.append(dst, v)
	if err != nil {
		// Which definitions w has sent is now unknown, so it is not reused.
		return dst, fmt.Errorf("gob: %s cannot be written: %w", typeName(reflect.TypeFor[T]()), err)
	}
	if len(out)-len(dst) <= gobKeepLimit {
		c.writers.Put(w)
	}
	return out, nil
}

func (c *gobCodec[T]) Decode(data []byte) (T, error) {
	r := c.readers.Get().(*gobReader[T])
	v, err := r.decode(data)
	c.readers.Put(r)
	if err != nil {
		var zero T
		return zero, fmt.Errorf("gob: the body is not a valid %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

func (*gobCodec[T]) ContentType() string { return "application/x-gob" }

func (c *gobCodec[T]) Check() error { return c.check() }

// explainGob makes an error of package gob safe to log. Its own texts name only
// types and fields, but it passes on those of a type's methods as they are.
func explainGob(err error) error {
	text, own := strings.CutPrefix(err.Error(), "gob: ")
	switch {
	case own && strings.Contains(text, "not registered for interface"):
		return discreet(err, "%.200s; both ends must call gob.Register for it", text)
	case own, strings.HasPrefix(text, `value for "`):
		return discreet(err, "%.200s", text)
	default:
		return discreet(err, "an encoding method of one of its types failed; %s", withheld)
	}
}

func explainScan(err error) error {
	if errors.Is(err, gobwire.ErrTooDeep) {
		return errTooDeep
	}
	return err
}
