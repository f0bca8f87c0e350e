package engine

import (
	"crypto/rand"
	"strings"
)

const idLen = 24

// newName returns 24 random lower-case letters and digits.
func newName() string { return strings.ToLower(rand.Text()[:idLen]) }

// ids makes unique message IDs, many to an allocation. The zero value is ready
// to use, by one goroutine at a time.
type ids struct {
	prefix string
	made   uint64
	spare  string
}

func (g *ids) next() string {
	if g.spare == "" {
		g.refill()
	}
	id := g.spare[:idLen]
	g.spare = g.spare[idLen:]
	return id
}

func (g *ids) refill() {
	const (
		digits  = "0123456789abcdefghijklmnopqrstuv"
		counted = 8 // characters, of five bits each
		chunk   = 64
	)
	if g.made%(1<<(5*counted)) == 0 {
		g.prefix = newName()[:idLen-counted]
	}
	var b strings.Builder
	b.Grow(chunk * idLen)
	for range chunk {
		b.WriteString(g.prefix)
		for shift := 5 * (counted - 1); shift >= 0; shift -= 5 {
			b.WriteByte(digits[g.made>>shift&31])
		}
		g.made++
	}
	g.spare = b.String()
}
