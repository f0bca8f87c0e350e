package gobwire

import "reflect"

// Unskippable returns the name of a field of the last value that local lacks and
// that a gob.Decoder would lose its place in skipping, or "". It would then read
// the fields that follow as other values, often with no error. That happens at a
// nil interface in a slice, array or map, and at an interface value that is split
// by late definitions.
//
// Structs inside interface values are not examined: only gob knows their local types.
func (s *Scanner) Unskippable(local reflect.Type) string {
	if s.traps == 0 {
		return ""
	}
	return s.unskippable(s.root, local, map[pairing]bool{})
}

type pairing struct {
	wire  *wireType
	local reflect.Type
}

func (s *Scanner) unskippable(t *wireType, local reflect.Type, seen map[pairing]bool) string {
	if t == nil || seen[pairing{t, local}] {
		return ""
	}
	seen[pairing{t, local}] = true
	kind := local.Kind()
	if kind == reflect.Pointer {
		return s.unskippable(t, local.Elem(), seen)
	}
	for i, p := range t.parts {
		var inner reflect.Type
		switch {
		case t.kind == record && kind == reflect.Struct && p.trapped == s.scans:
			f, ok := local.FieldByName(p.name)
			if !ok || !f.IsExported() {
				return p.name
			}
			inner = f.Type
		case t.kind == dict && kind == reflect.Map && i == 0:
			inner = local.Key()
		case t.kind == dict && kind == reflect.Map, t.kind == list && (kind == reflect.Slice || kind == reflect.Array):
			inner = local.Elem()
		default:
			continue
		}
		if name := s.unskippable(p.typ, inner, seen); name != "" {
			return name
		}
	}
	return ""
}
