package codec

import (
	"errors"

	gojson "github.com/goccy/go-json"
)

// JSON returns the codec whose message body is the value as encoding/json writes it.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	b, err := gojson.Marshal(&v)
	return append(dst, b...), err
}

func (jsonCodec[T]) Decode(data []byte) (T, error) {
	var v, zero T
	if gojson.Unmarshal(data, &v) != nil {
		return zero, errors.New("json: the body is not valid for the type")
	}
	return v, nil
}

func (jsonCodec[T]) ContentType() string { return "application/json" }
