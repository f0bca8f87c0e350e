package codec

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"

	"github.com/chanmq/chanmq/codec/internal/gobwire"
)

// maxGobStreams bounds the headers that one gobReader keeps a decoder for.
const maxGobStreams = 64

// A gobReader decodes self-contained messages with long-lived decoders. Type ids
// differ from one sending process to the next, so there is a decoder for each
// header seen, which then gets only the values that come with that same header.
type gobReader[T any] struct {
	streams map[string]*gobStream // by header
	held    int                   // the sum of their sizes
	fresh   bool                  // each value must be decoded in new memory
	value   T                     // where values are decoded otherwise
}

type gobStream struct {
	header  string
	size    int // of the last message, which the decoder keeps a copy of
	scanner *gobwire.Scanner
	dec     *gob.Decoder
	in      bytes.Reader
}

func newGobReader[T any](fresh bool) *gobReader[T] {
	return &gobReader[T]{streams: map[string]*gobStream{}, fresh: fresh}
}

func (r *gobReader[T]) decode(data []byte) (v T, err error) {
	if len(data) == 0 {
		return v, errors.New("it is empty")
	}
	header := data[:gobwire.HeaderLen(data)]
	s, from := r.streams[string(header)], len(header)
	if s == nil {
		s, from = &gobStream{scanner: gobwire.NewScanner(MaxDepth)}, 0
		s.dec = gob.NewDecoder(&s.in)
	}

	p := &r.value
	if r.fresh {
		p = new(T)
	}
	late, err := s.decode(data, from, p)
	var zero T
	v, r.value = *p, zero

	// After an error or a late definition, s knows more than its header says.
	if err != nil || late || len(data) > gobKeepLimit {
		r.forget(s)
	} else {
		r.keep(s, header, len(data))
	}
	return v, err
}

func (r *gobReader[T]) keep(s *gobStream, header []byte, size int) {
	if s.size == 0 {
		s.header = string(header)
		r.streams[s.header] = s
	}
	r.held += size - s.size
	s.size = size
	for r.held > gobKeepLimit || len(r.streams) > maxGobStreams {
		for _, other := range r.streams { // in random order
			if other != s {
				r.forget(other)
				break
			}
		}
	}
}

func (r *gobReader[T]) forget(s *gobStream) {
	if s.size > 0 {
		r.held -= s.size
		delete(r.streams, s.header)
	}
}

// decode reads data[from:] into the value that p points to.
func (s *gobStream) decode(data []byte, from int, p any) (late bool, err error) {
	if late, err = s.scanner.Scan(data, from); err != nil {
		return false, explainScan(err)
	}
	if field := s.scanner.Unskippable(reflect.TypeOf(p)); field != "" {
		return false, fmt.Errorf("the receiver lacks the field %.60q, and gob cannot skip the nil or nested interface in it; add the field", field)
	}
	defer func() {
		s.in.Reset(nil)
		// Package gob panics on some damaged input, such as a slice as a map's key.
		if cause := recover(); cause != nil {
			err = discreet(fmt.Errorf("panic: %v", cause), "decoding it panicked; %s", withheld)
		}
	}()
	s.in.Reset(data[from:])
	if err := s.dec.Decode(p); err != nil {
		return false, explainGob(err)
	}
	return late, nil
}
