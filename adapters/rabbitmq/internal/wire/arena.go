package wire

import "strings"

// Blocks are small, because whatever the program keeps holds on to its block.
const (
	bodyBlock = 8 << 10
	textBlock = 512
)

// An arena cuts small bodies and IDs from shared blocks, to save an allocation
// for each. No block is reused, so what it returns can be given away.
type arena struct {
	bodies []byte
	texts  strings.Builder
}

// body returns an empty slice with room for exactly n bytes.
func (a *arena) body(n int) []byte {
	if n == 0 || n > bodyBlock/8 {
		return make([]byte, 0, n)
	}
	if n > len(a.bodies) {
		a.bodies = make([]byte, bodyBlock)
	}
	body := a.bodies[:0:n]
	a.bodies = a.bodies[n:]
	return body
}

// text returns a copy of a short string.
func (a *arena) text(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	if len(b) > a.texts.Cap()-a.texts.Len() {
		a.texts.Reset()
		a.texts.Grow(textBlock)
	}
	start := a.texts.Len()
	a.texts.Write(b)
	return a.texts.String()[start:]
}
