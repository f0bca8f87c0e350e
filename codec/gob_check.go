package codec

import (
	"fmt"
	"reflect"
	"slices"
)

// gobRule refuses a type that gob would fail on or silently empty.
func gobRule(c *typeCheck, p place, path string) error {
	if opaque, err := gobMethods(p, path); opaque || err != nil {
		return err
	}
	switch t := p.typ; t.Kind() {
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return fmt.Errorf("%s has type %v, which has no gob form; use another type, or leave the field out by making it unexported", path, t)
	case reflect.Map:
		if t.Key().Kind() == reflect.Pointer {
			return fmt.Errorf("%s has pointers as keys, which no lookup would find at the receiver; use their values as keys", path)
		}
		if err := c.visit(place{t.Key(), false}, path+"[key]"); err != nil {
			return err
		}
		return c.visitElem(p, path)
	case reflect.Slice, reflect.Array:
		return c.visitElem(p, path)
	case reflect.Struct:
		return gobStruct(c, p, path)
	default:
		return nil
	}
}

// gobMethods judges a type's own encoding methods, and reports whether they do the work.
func gobMethods(p place, path string) (opaque bool, err error) {
	t := p.typ
	// Gob prefers its own pair of methods, and both directions must choose alike.
	encoders, decoders := []reflect.Type{gobEncoder, binaryMarshaler}, []reflect.Type{gobDecoder, binaryUnmarshaler}
	has := func(i reflect.Type) bool { return implements(t, i) }
	writes, reads := slices.IndexFunc(encoders, has), slices.IndexFunc(decoders, has)
	switch {
	case writes < 0 && reads < 0:
		return false, nil
	case t.Kind() == reflect.Interface:
		return false, fmt.Errorf("%s is the interface %v, whose encoding methods keep gob from recording which type to make; use a concrete type", path, t)
	case writes != reads:
		return false, fmt.Errorf("%s has type %v, whose encoding methods do not pair up; give it both GobEncode and GobDecode, or both MarshalBinary and UnmarshalBinary", path, t)
	case !p.addressable && !t.Implements(encoders[writes]):
		return false, errUnaddressable(path, t)
	}
	return true, checkPromoted(t, encoders[writes], exportedFields(t), path)
}

func gobStruct(c *typeCheck, p place, path string) error {
	t := p.typ
	for f := range t.Fields() {
		at := path + "." + f.Name
		if f.IsExported() {
			if err := c.visit(place{f.Type, p.addressable}, at); err != nil {
				return err
			}
		} else if f.Anonymous && len(exportedFields(pointee(f.Type))) > 0 {
			return fmt.Errorf("%s is an embedded struct of an unexported type, which gob skips with its exported fields; export the type, or make it a named field", at)
		}
	}
	if t.NumField() > 0 && len(exportedFields(t)) == 0 {
		return fmt.Errorf("%s has type %v, which has no exported field, so its value would be lost; export its fields, or add GobEncode and GobDecode", path, t)
	}
	return nil
}
