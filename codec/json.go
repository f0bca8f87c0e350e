package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
	"unicode/utf8"

	gojson "github.com/goccy/go-json"
)

// JSON returns the codec whose message body is what [encoding/json.Marshal]
// makes of a pointer to the value. Struct tags and marshaling methods work as
// they do there.
//
// Decode gives the results of [encoding/json.Unmarshal], and also skips a UTF-8
// byte-order mark. It is stricter in two cases where that function would make up
// a value: a body that is not UTF-8 is an error, and so is the body null unless
// T's zero value is written as null. Errors say what is wrong and where, and
// never quote the body.
//
// Check refuses an interface as T. It allows any inside T, as in map[string]any,
// where values arrive in JSON's own types, with numbers as float64.
func JSON[T any]() Codec[T] { return instance(newJSON[T]) }

type jsonCodec[T any] struct {
	writers sync.Pool // of *jsonWriter[T]
	// fresh is set if each value must be decoded in new memory.
	fresh bool
	check func() error
}

func newJSON[T any]() *jsonCodec[T] {
	c := &jsonCodec[T]{fresh: mayKeepAddress(reflect.TypeFor[T](), jsonUnmarshaler, textUnmarshaler)}
	c.check = sync.OnceValue(func() error {
		return checkType("JSON", reflect.TypeFor[T](), "use a concrete type, map[string]any or json.RawMessage", jsonRule)
	})
	c.writers.New = func() any {
		w := new(jsonWriter[T])
		w.enc = gojson.NewEncoder(w)
		return w
	}
	return c
}

// A jsonWriter lets Append allocate nothing: it gives the value an address on
// the heap, and takes the encoder's output straight into dst.
type jsonWriter[T any] struct {
	enc   *gojson.Encoder
	value T
	dst   []byte
}

// Write gets one whole value, and a newline that is no part of the body.
func (w *jsonWriter[T]) Write(p []byte) (int, error) {
	w.dst = append(w.dst, p[:len(p)-1]...)
	return len(p), nil
}

func (c *jsonCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	w := c.writers.Get().(*jsonWriter[T])
	w.value, w.dst = v, dst
	if err := w.enc.Encode(&w.value); err != nil {
		// The error may refer to w.value, so w is not reused.
		return dst, explainJSONValue(reflect.ValueOf(&w.value).Elem(), err)
	}
	out := w.dst
	var zero T
	w.value, w.dst = zero, nil
	c.writers.Put(w)
	return out, nil
}

func (c *jsonCodec[T]) Decode(data []byte) (T, error) {
	var v, zero T
	var err error
	text := bytes.TrimPrefix(data, utf8BOM)
	switch {
	case !utf8.Valid(text):
		return zero, explainCharset(data)
	case isNull(text) && !c.nullable():
		return zero, fmt.Errorf("json: the body is null, and %v cannot be nil; receive a pointer to it to allow null", reflect.TypeFor[T]())
	case c.fresh:
		p := new(T)
		err = gojson.Unmarshal(text, p)
		v = *p
	default:
		err = gojson.UnmarshalOf(text, &v)
	}
	if err != nil {
		return zero, explainJSONBody(reflect.TypeFor[T](), data, err)
	}
	return v, nil
}

// nullable reports whether null stands for a value of T: nil, or the empty state
// of an optional type that writes itself so.
func (c *jsonCodec[T]) nullable() bool {
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Interface:
		return true
	default:
		var zero T
		body, err := c.Append(nil, zero)
		return err == nil && isNull(body)
	}
}

func (*jsonCodec[T]) ContentType() string { return "application/json" }

func (c *jsonCodec[T]) Check() error { return c.check() }

var utf8BOM = []byte("\uFEFF")

const jsonSpace = " \t\r\n"

func isNull(text []byte) bool {
	// Most bodies are settled by their first byte.
	return len(text) >= 4 && (text[0] == 'n' || text[0] <= ' ') && string(bytes.Trim(text, jsonSpace)) == "null"
}
