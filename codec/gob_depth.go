package codec

import (
	"reflect"
	"sync"
)

// A gobShape is what gobTooDeep needs to know about a type.
type gobShape struct {
	// unbounded is set if only a value can tell how deep it is: the type has an
	// interface in it, or a type that contains itself.
	unbounded bool
	exported  []int // the fields of a struct that gob sends
}

var gobShapes sync.Map // reflect.Type → *gobShape

func gobShapeOf(t reflect.Type) *gobShape {
	if s, ok := gobShapes.Load(t); ok {
		return s.(*gobShape)
	}
	s := &gobShape{exported: exportedFields(t)}
	s.survey(t, map[reflect.Type]bool{})
	gobShapes.Store(t, s)
	return s
}

// survey visits t. Types in open are true while being visited, and false after.
func (s *gobShape) survey(t reflect.Type, open map[reflect.Type]bool) {
	if inside, seen := open[t]; seen {
		s.unbounded = s.unbounded || inside
		return
	}
	open[t] = true
	switch kind := t.Kind(); {
	case kind == reflect.Interface:
		s.unbounded = true
	case implements(t, gobEncoder, binaryMarshaler):
	case kind == reflect.Map:
		s.survey(t.Key(), open)
		s.survey(t.Elem(), open)
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		s.survey(t.Elem(), open)
	default:
		for _, i := range exportedFields(t) {
			s.survey(t.Field(i).Type, open)
		}
	}
	open[t] = false
}

// gobTooDeep reports whether v, found at depth, goes past MaxDepth. Gob follows a
// cycle until the stack overflows, which ends the process.
func gobTooDeep(v reflect.Value, depth int) bool {
	v = indirect(v)
	switch v.Kind() {
	case reflect.Interface:
		return !v.IsNil() && (depth >= MaxDepth || gobTooDeep(v.Elem(), depth+1))
	case reflect.Slice, reflect.Map:
		if v.Len() == 0 {
			return false
		}
	case reflect.Struct, reflect.Array:
	default:
		return false
	}
	shape := gobShapeOf(v.Type())
	switch {
	case !shape.unbounded:
		return false
	case depth >= MaxDepth:
		return true
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, i := range shape.exported {
			if gobTooDeep(v.Field(i), depth+1) {
				return true
			}
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			if gobTooDeep(entries.Key(), depth+1) || gobTooDeep(entries.Value(), depth+1) {
				return true
			}
		}
	default:
		for i := range v.Len() {
			if gobTooDeep(v.Index(i), depth+1) {
				return true
			}
		}
	}
	return false
}

// indirect follows pointers from v, and returns the zero Value at a nil one. It
// gives up on a ring of pointers, whose type gob refuses.
func indirect(v reflect.Value) reflect.Value {
	for i := 0; v.Kind() == reflect.Pointer && i < MaxDepth; i++ {
		v = v.Elem()
	}
	return v
}
