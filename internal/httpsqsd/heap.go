package httpsqsd

import (
	"errors"
	"os"
	"slices"
)

// spillAt is how many recent bytes a heap gathers before it writes them out.
const spillAt = 2 << 20

// A heap holds message bodies in a file that only grows. A ring keeps a million
// consumed messages, which in memory would swamp the tests that watch theirs.
type heap struct {
	file    *os.File
	spilled int64
	recent  []byte // follows what was spilled
}

type extent struct {
	offset int64
	size   int
}

func newHeap(dir string) (*heap, error) {
	file, err := os.CreateTemp(dir, "httpsqsd-*.db")
	return &heap{file: file}, err
}

func (h *heap) add(body []byte) (extent, error) {
	at := extent{h.spilled + int64(len(h.recent)), len(body)}
	if len(h.recent)+len(body) <= spillAt {
		h.recent = append(h.recent, body...)
		return at, nil
	}
	if _, err := h.file.WriteAt(h.recent, h.spilled); err != nil {
		return at, err
	}
	if _, err := h.file.WriteAt(body, at.offset); err != nil {
		return at, err
	}
	h.spilled, h.recent = at.offset+int64(at.size), h.recent[:0]
	return at, nil
}

// read returns the bytes at an extent, in buf if they fit.
func (h *heap) read(buf []byte, at extent) ([]byte, error) {
	buf = slices.Grow(buf[:0], at.size)[:at.size]
	if at.offset >= h.spilled {
		copy(buf, h.recent[at.offset-h.spilled:])
		return buf, nil
	}
	_, err := h.file.ReadAt(buf, at.offset)
	return buf, err
}

func (h *heap) close() error {
	return errors.Join(h.file.Close(), os.Remove(h.file.Name()))
}
