package codec

import (
	"fmt"
	"reflect"
	"slices"
)

const jsonLeaveOut = "use another type, or leave the field out with the tag `json:\"-\"`"

// jsonRule refuses a type that JSON would fail on or silently empty.
func jsonRule(c *typeCheck, p place, path string) error {
	t := p.typ
	if t.Kind() == reflect.Interface {
		if t.NumMethod() > 0 {
			return fmt.Errorf("%s is the interface %v, so the receiver cannot tell which type to make; %s", path, t, jsonLeaveOut)
		}
		return nil
	}
	if opaque, err := jsonMethods(p, path); opaque || err != nil {
		return err
	}
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%s has type %v, which has no JSON form; %s", path, t, jsonLeaveOut)
	case reflect.Map:
		if !isJSONKey(t.Key()) {
			return fmt.Errorf("%s has keys of type %v; use strings, integers, or a type with MarshalText and UnmarshalText", path, t.Key())
		}
		return c.visitElem(p, path)
	case reflect.Slice, reflect.Array:
		return c.visitElem(p, path)
	case reflect.Struct:
		return jsonStruct(c, p, path)
	default:
		return nil
	}
}

// jsonMethods judges a type's own marshaling methods, and reports whether they
// do the work in both directions. With one direction only, the other goes by the
// type's structure, which must then hold up as well.
func jsonMethods(p place, path string) (opaque bool, err error) {
	t := p.typ
	writes := implements(t, jsonMarshaler, textMarshaler)
	reads := implements(t, jsonUnmarshaler, textUnmarshaler)
	switch {
	case writes && !p.addressable && !t.Implements(jsonMarshaler) && !t.Implements(textMarshaler):
		return false, errUnaddressable(path, t)
	case writes && reads:
		method := textMarshaler
		if implements(t, jsonMarshaler) {
			method = jsonMarshaler
		}
		sent := slices.DeleteFunc(exportedFields(t), func(i int) bool { return t.Field(i).Tag.Get("json") == "-" })
		return true, checkPromoted(t, method, sent, path)
	case t.Kind() == reflect.String:
		return false, nil
	case writes && !implements(t, jsonMarshaler):
		return false, fmt.Errorf("%s has type %v, which is written as a string by MarshalText and cannot read one; add UnmarshalText", path, t)
	case reads && !implements(t, jsonUnmarshaler):
		return false, fmt.Errorf("%s has type %v, which is read from a string by UnmarshalText and cannot write one; add MarshalText", path, t)
	}
	return false, nil
}

func isJSONKey(t reflect.Type) bool {
	writes, reads := t.Implements(textMarshaler), reflect.PointerTo(t).Implements(textUnmarshaler)
	zero := reflect.Zero(t)
	return t.Kind() == reflect.String || writes && reads || !writes && !reads && (zero.CanInt() || zero.CanUint())
}

func jsonStruct(c *typeCheck, p place, path string) error {
	fields := jsonFields(p.typ)
	if len(fields) == 0 && hidesState(p.typ) {
		return fmt.Errorf("%s has type %v, which has no exported field, so its value would be lost; export its fields, or add MarshalJSON and UnmarshalJSON", path, p.typ)
	}
	for _, f := range fields {
		at := path + "." + f.path
		switch {
		case f.rival != "":
			return fmt.Errorf("%s and %s.%s both have the key %q, so neither would be sent; give one another key with a json tag", at, path, f.rival, f.key)
		case f.sealed:
			return fmt.Errorf("%s is behind an embedded pointer to an unexported struct, which the receiver cannot set; embed the struct itself, or export it", at)
		}
		if err := c.visit(place{f.typ, p.addressable || f.indirect}, at); err != nil {
			return err
		}
	}
	return nil
}

// hidesState reports whether a struct with nothing to send has a field that was
// not left out on purpose.
func hidesState(t reflect.Type) bool {
	for f := range t.Fields() {
		if f.Type.Size() > 0 && f.Tag.Get("json") != "-" {
			return true
		}
	}
	return false
}
