package wire

import (
	"encoding/json"
	"iter"
	"math"
	"strconv"
	"time"
)

// maxDepth is how deep Text follows tables and arrays. What lies deeper is null.
const maxDepth = 32

// A Table is the encoded entries of a field table.
type Table []byte

// A Field is an encoded value, from its type letter on.
type Field []byte

// Add appends a string entry.
func (t Table) Add(key, value string) Table {
	return appendLong(append(appendShort(t, key), 'S'), value)
}

// AddField appends an entry of another table.
func (t Table) AddField(key []byte, value Field) Table {
	return append(appendShort(t, key), value...)
}

// All yields each entry, up to the first that is malformed.
func (t Table) All() iter.Seq2[[]byte, Field] {
	return func(yield func([]byte, Field) bool) {
		for in := (cursor{rest: t}); len(in.rest) > 0; {
			if key, value := in.shortText(), in.field(); in.short || !yield(key, value) {
				return
			}
		}
	}
}

func (c *cursor) field() Field {
	start := c.rest
	switch c.number(1) {
	case 'V':
	case 't', 'b', 'B':
		c.take(1)
	case 's', 'u':
		c.take(2)
	case 'I', 'i', 'f':
		c.take(4)
	case 'D':
		c.take(5)
	case 'l', 'L', 'd', 'T':
		c.take(8)
	case 'S', 'x', 'A', 'F':
		c.longText()
	default:
		c.short = true
	}
	return start[:len(start)-len(c.rest)]
}

// Text returns a string or byte array as it is, a number or a boolean as Go
// prints it, a time in RFC 3339 form, void as nothing, and a table or an array
// as JSON.
func (f Field) Text() string {
	in := cursor{rest: f[1:]}
	switch size := uint64(len(in.rest)); f[0] {
	case 'S', 'x':
		return string(in.longText())
	case 't':
		return strconv.FormatBool(in.number(1) != 0)
	case 'B', 'u', 'i':
		return strconv.FormatUint(in.number(size), 10)
	case 'b', 's', 'I', 'l', 'L':
		return strconv.FormatInt(in.signed(size), 10)
	case 'f':
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(in.number(4)))), 'g', -1, 32)
	case 'd':
		return strconv.FormatFloat(math.Float64frombits(in.number(8)), 'g', -1, 64)
	case 'D':
		scale := int(f[1])
		in.take(1)
		value, _ := strconv.ParseFloat(strconv.FormatInt(in.signed(4), 10)+"e-"+strconv.Itoa(scale), 64)
		return strconv.FormatFloat(value, 'g', -1, 64)
	case 'T':
		return time.Unix(in.signed(8), 0).UTC().Format(time.RFC3339)
	case 'A', 'F':
		text, _ := json.Marshal(f.tree(maxDepth)) // tree holds only what JSON can say
		return string(text)
	}
	return ""
}

func (c *cursor) signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(c.number(size)<<unused) >> unused
}

// tree returns the field as a value for encoding/json.
func (f Field) tree(depth int) any {
	switch kind := f[0]; {
	case kind == 'V' || depth == 0:
		return nil
	case kind == 'F':
		object := map[string]any{}
		for key, value := range Table(f[5:]).All() {
			object[string(key)] = value.tree(depth - 1)
		}
		return object
	case kind == 'A':
		array := []any{}
		for in := (cursor{rest: f[5:]}); len(in.rest) > 0 && !in.short; {
			if value := in.field(); !in.short {
				array = append(array, value.tree(depth-1))
			}
		}
		return array
	case kind != 'S' && kind != 'x' && json.Valid([]byte(f.Text())):
		return json.RawMessage(f.Text())
	}
	return f.Text()
}
