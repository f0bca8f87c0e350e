package bind

import (
	"fmt"
	"runtime"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/codec"
)

// A coder is a codec whose errors can be matched, and whose panics cost only the
// value at hand.
type coder[T any] struct {
	codec       codec.Codec[T]
	contentType string
}

// newCoder wraps c, or the default if c is nil, unless it cannot carry a T.
func newCoder[T any](c codec.Codec[T]) (coder[T], error) {
	if c == nil {
		c = defaultCodec[T]()
	}
	if checker, ok := c.(interface{ Check() error }); ok {
		if err := checker.Check(); err != nil {
			return coder[T]{}, fmt.Errorf("%w: %w", chanmq.ErrInvalidConfig, err)
		}
	}
	return coder[T]{c, c.ContentType()}, nil
}

func defaultCodec[T any]() codec.Codec[T] {
	if raw, ok := codec.Raw[[]byte]().(codec.Codec[T]); ok {
		return raw
	}
	if raw, ok := codec.Raw[string]().(codec.Codec[T]); ok {
		return raw
	}
	return codec.JSON[T]()
}

func (c *coder[T]) encode(dst []byte, v T) (body []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: the codec panicked: %s", chanmq.ErrEncode, panicText(p))
		}
	}()
	if body, err = c.codec.Append(dst, v); err != nil {
		return nil, fmt.Errorf("%w: %w", chanmq.ErrEncode, err)
	}
	return body, nil
}

func (c *coder[T]) decode(body []byte, into *T) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: the codec panicked: %s", chanmq.ErrDecode, panicText(p))
		}
	}()
	v, err := c.codec.Decode(body)
	if err != nil {
		return fmt.Errorf("%w: %w", chanmq.ErrDecode, err)
	}
	*into = v
	return nil
}

// panicText describes a codec's panic without its value, which may quote a body.
func panicText(p any) string {
	if err, ok := p.(runtime.Error); ok {
		return err.Error()
	}
	return fmt.Sprintf("with a %T", p)
}
