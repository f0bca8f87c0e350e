package codec

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"

	"github.com/chanmq/chanmq/codec/internal/gobwire"
)

// A gobWriter makes self-contained messages with one long-lived encoder. The
// encoder defines each type once, so the writer keeps the definitions and puts
// them before every value.
type gobWriter[T any] struct {
	enc   *gob.Encoder
	out   bytes.Buffer
	value T // an address on the heap for the value being written

	warm   bool
	header []byte // the definitions that T itself needs

	// scanner is set for a type of unbounded depth. It holds the definitions of the
	// types met in interfaces, and measures depth as Decode will.
	scanner *gobwire.Scanner
}

func newGobWriter[T any](unbounded bool) *gobWriter[T] {
	w := new(gobWriter[T])
	w.enc = gob.NewEncoder(&w.out)
	if unbounded {
		w.scanner = gobwire.NewScanner(MaxDepth)
	}
	return w
}

// append must not be called again after an error.
func (w *gobWriter[T]) append(dst []byte, v T) ([]byte, error) {
	w.value = v
	// Gob would send a nil pointer as a zero value, and panics on a pointer to a
	// pointer that has an encoding method, so it gets what they lead to.
	value := indirect(reflect.ValueOf(&w.value))
	if !value.IsValid() {
		return nil, errors.New("it is a nil pointer, which gob has no form for")
	}
	if w.scanner != nil && gobTooDeep(value, 0) {
		return nil, fmt.Errorf("it contains itself, or %w", errTooDeep)
	}
	body, late, err := w.encode(value)
	if late && err == nil {
		// Once more, for the value without definitions in its middle.
		body, late, err = w.encode(value)
	}
	if err != nil {
		return nil, err
	}
	if late {
		return nil, errors.New("it changed while it was being written")
	}
	var zero T
	w.value = zero

	dst = append(dst, w.header...)
	if w.scanner != nil {
		dst = w.scanner.AppendLate(dst)
	}
	return append(dst, body...), nil
}

// encode returns the encoder's output after any header, and whether it has late definitions.
func (w *gobWriter[T]) encode(value reflect.Value) (body []byte, late bool, err error) {
	w.out.Reset()
	if err := w.enc.EncodeValue(value); err != nil {
		return nil, false, explainGob(err)
	}
	body = w.out.Bytes()
	if w.scanner != nil {
		if late, err = w.scanner.Scan(body, 0); err != nil {
			return nil, false, explainScan(err)
		}
	}
	if !w.warm {
		n := gobwire.HeaderLen(body)
		w.header, body, w.warm = bytes.Clone(body[:n]), body[n:], true
	}
	return body, late, nil
}
