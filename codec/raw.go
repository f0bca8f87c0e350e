package codec

import "reflect"

// Raw returns the codec whose message body is the value's own bytes. Any body
// is valid, an empty one too. Text is not checked or normalised.
func Raw[T ~[]byte | ~string]() Codec[T] { return rawCodec[T]{} }

type rawCodec[T ~[]byte | ~string] struct{}

func (rawCodec[T]) Append(dst []byte, v T) ([]byte, error) { return append(dst, v...), nil }

func (rawCodec[T]) Decode(data []byte) (T, error) {
	if reflect.TypeFor[T]().Kind() == reflect.String {
		return T(data), nil // this conversion copies
	}
	own := make([]byte, len(data))
	copy(own, data)
	return T(own), nil
}

func (rawCodec[T]) ContentType() string {
	if reflect.TypeFor[T]().Kind() == reflect.String {
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}

func (rawCodec[T]) Check() error { return nil }
