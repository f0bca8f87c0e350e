package codec

import (
	"encoding"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"
)

var (
	jsonMarshaler     = reflect.TypeFor[json.Marshaler]()
	jsonUnmarshaler   = reflect.TypeFor[json.Unmarshaler]()
	textMarshaler     = reflect.TypeFor[encoding.TextMarshaler]()
	textUnmarshaler   = reflect.TypeFor[encoding.TextUnmarshaler]()
	gobEncoder        = reflect.TypeFor[gob.GobEncoder]()
	gobDecoder        = reflect.TypeFor[gob.GobDecoder]()
	binaryMarshaler   = reflect.TypeFor[encoding.BinaryMarshaler]()
	binaryUnmarshaler = reflect.TypeFor[encoding.BinaryUnmarshaler]()

	timeType       = reflect.TypeFor[time.Time]()
	rawMessageType = reflect.TypeFor[json.RawMessage]()
)

// implements reports whether t or *t implements any of the interfaces.
func implements(t reflect.Type, interfaces ...reflect.Type) bool {
	return slices.ContainsFunc(interfaces, func(i reflect.Type) bool {
		return t.Implements(i) || reflect.PointerTo(t).Implements(i)
	})
}

// pointee follows pointers from t. The result is still a pointer only for a
// type such as "type P *P".
func pointee(t reflect.Type) reflect.Type {
	var passed []reflect.Type
	for t.Kind() == reflect.Pointer && !slices.Contains(passed, t) {
		passed = append(passed, t)
		t = t.Elem()
	}
	return t
}

// exportedFields returns nil for a type that is not a struct.
func exportedFields(t reflect.Type) (indexes []int) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		if f.IsExported() {
			indexes = append(indexes, f.Index[0])
		}
	}
	return indexes
}

// mayKeepAddress reports whether decoding a t hands an address inside it to one
// of the given methods. Such a method may keep it, as a child's link to its
// parent, so the value cannot be decoded in reused memory.
func mayKeepAddress(t reflect.Type, decoders ...reflect.Type) bool {
	switch {
	case t == timeType, t == rawMessageType, t.Kind() == reflect.Pointer:
		return false
	case implements(t, decoders...):
		return true
	case t.Kind() == reflect.Array:
		return mayKeepAddress(t.Elem(), decoders...)
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if mayKeepAddress(f.Type, decoders...) {
				return true
			}
		}
	}
	return false
}

// A place is a type where it occurs in a value. Encoders call a method with a
// pointer receiver only on a value that has an address; those in a map have none.
type place struct {
	typ         reflect.Type
	addressable bool
}

// A typeCheck walks a type once, by one format's rules.
type typeCheck struct {
	seen map[place]bool
	// rule judges one place, which is not a pointer, and visits its parts.
	rule func(c *typeCheck, p place, path string) error
}

// checkType applies a format's rule to t and all that it contains. An interface
// is refused as the whole message, with the given advice: whether its values
// survive depends on each of them, which nothing can tell at bind time.
func checkType(format string, t reflect.Type, advice string, rule func(*typeCheck, place, string) error) error {
	if pointee(t).Kind() == reflect.Interface {
		return fmt.Errorf("%s cannot carry %v: it is an interface, so the receiver cannot tell which type to make; %s", format, t, advice)
	}
	c := typeCheck{seen: map[place]bool{}, rule: rule}
	if err := c.visit(place{t, true}, typeName(t)); err != nil {
		return fmt.Errorf("%s cannot carry %v: %w", format, t, err)
	}
	return nil
}

func (c *typeCheck) visit(p place, path string) error {
	if p.typ.Kind() == reflect.Pointer {
		p = place{pointee(p.typ), true}
	}
	if p.typ.Kind() == reflect.Pointer {
		return fmt.Errorf("%s is a pointer that leads only to pointers; use another type", path)
	}
	if c.seen[p] {
		return nil
	}
	c.seen[p] = true
	return c.rule(c, p, path)
}

// visitElem visits the elements of a slice, array or map.
func (c *typeCheck) visitElem(p place, path string) error {
	kind := p.typ.Kind()
	return c.visit(place{p.typ.Elem(), kind == reflect.Slice || kind == reflect.Array && p.addressable}, path+"[]")
}

func errUnaddressable(path string, t reflect.Type) error {
	return fmt.Errorf("%s has type %v, whose encoding method needs a pointer, and a value in a map has no address; make the map hold pointers", path, t)
}
