package gobwire

import (
	"errors"
	"fmt"
)

// Errors for a stream that is not whole. None of this package's errors quotes the stream.
var (
	ErrCutOff  = errors.New("it is cut off")
	ErrTooDeep = errors.New("it is nested too deeply")
)

// A reader decodes gob's integers. The first error sticks, and all that is read
// after it is zero, which ends every loop over fields.
type reader struct {
	data []byte
	pos  int
	end  int // of the current message
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.end = r.pos
}

func (r *reader) corrupt(what string) {
	if r.err == nil {
		r.fail(fmt.Errorf("it has %s at offset %d", what, r.pos))
	}
}

// openMessage reads the length that starts a message.
func (r *reader) openMessage() {
	if r.err != nil {
		return
	}
	r.end = len(r.data)
	if n := r.uint(); r.err != nil || n > uint64(r.end-r.pos) {
		r.err, r.end = ErrCutOff, r.pos
	} else {
		r.end = r.pos + int(n)
	}
}

func (r *reader) uint() uint64 {
	if r.pos < r.end && r.data[r.pos] < 0x80 {
		r.pos++
		return uint64(r.data[r.pos-1])
	}
	return r.longUint()
}

// longUint reads a negated byte count and that many big-endian bytes.
func (r *reader) longUint() (x uint64) {
	if r.pos >= r.end {
		r.corrupt("a value that ends early")
		return 0
	}
	n := 256 - int(r.data[r.pos])
	if n > 8 || n >= r.end-r.pos {
		r.corrupt("a malformed number")
		return 0
	}
	for _, b := range r.data[r.pos+1 : r.pos+1+n] {
		x = x<<8 | uint64(b)
	}
	r.pos += 1 + n
	return x
}

// id reads a type id, which is negative where a definition starts.
func (r *reader) id() ID {
	x := r.uint()
	if x >= 1<<31 {
		r.corrupt("a malformed type id")
		return 0
	}
	if x&1 != 0 {
		return ^ID(x >> 1)
	}
	return ID(x >> 1)
}

// bytes reads a counted string.
func (r *reader) bytes() []byte {
	n := r.uint()
	if n > uint64(r.end-r.pos) {
		r.corrupt("a length that exceeds the message")
		return nil
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos]
}

// nextField returns the index of the field that follows last in a struct of n
// fields, or -1 at its end. The first call passes -1.
func (r *reader) nextField(last, n int) int {
	delta := r.uint()
	if delta == 0 {
		return -1
	}
	if delta > uint64(n-1-last) {
		r.corrupt("a field that its type lacks")
		return -1
	}
	return last + int(delta)
}

func appendUint(dst []byte, x uint64) []byte {
	if x < 0x80 {
		return append(dst, byte(x))
	}
	n := 1
	for x>>(8*n) != 0 {
		n++
	}
	dst = append(dst, byte(-n))
	for n--; n >= 0; n-- {
		dst = append(dst, byte(x>>(8*n)))
	}
	return dst
}
