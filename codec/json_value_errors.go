package codec

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	gojson "github.com/goccy/go-json"
)

// explainJSONValue says why v did not encode, and where. The encoder's own text
// names no field and may quote the value.
func explainJSONValue(v reflect.Value, cause error) error {
	path := typeName(v.Type())
	unsupported, isValue := errors.AsType[*gojson.UnsupportedValueError](cause)
	if isValue && strings.Contains(unsupported.Str, "cycle") {
		return discreet(cause, "json: %s cannot be written: it contains itself; break the cycle, or leave that field out with the tag `json:\"-\"`", path)
	}
	if syntax, ok := errors.AsType[*gojson.SyntaxError](cause); ok && strings.HasSuffix(syntax.Error(), exceededDepth) {
		return discreet(cause, "json: %s cannot be written: %v", path, errTooDeep)
	}
	v, steps := unwritablePart(v, 0)
	var problem string
	switch {
	case v.Type() == timeType:
		problem = "the year or zone offset is outside what RFC 3339 allows"
	case v.Type() == rawMessageType:
		problem = "the json.RawMessage is not valid JSON"
	case implements(v.Type(), jsonMarshaler, textMarshaler):
		problem = fmt.Sprintf("the marshaling method of %v failed; %s", v.Type(), withheld)
	case v.CanFloat():
		problem = "JSON has no NaN or infinity"
	default:
		problem = fmt.Sprintf("this %v has no JSON form", v.Type())
	}
	return discreet(cause, "json: %s%s cannot be written: %s", path, steps, problem)
}

// unwritablePart returns the innermost part of v that fails alone, and the path to it.
func unwritablePart(v reflect.Value, depth int) (reflect.Value, string) {
	if depth == maxPath {
		return v, ""
	}
	for step, part := range jsonParts(v) {
		if !part.CanInterface() {
			continue
		}
		whole := part
		if part.CanAddr() {
			whole = part.Addr()
		}
		if _, err := gojson.Marshal(whole.Interface()); err != nil {
			inner, steps := unwritablePart(part, depth+1)
			return inner, step + steps
		}
	}
	return v, ""
}

// jsonParts yields the values directly inside v, each with its step of the path.
func jsonParts(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Interface:
			if !v.IsNil() {
				yield("", v.Elem())
			}
		case implements(v.Type(), jsonMarshaler, textMarshaler):
		case kind == reflect.Struct:
			for _, f := range jsonFields(v.Type()) {
				if part, err := v.FieldByIndexErr(f.index); err == nil && !yield("."+f.path, part) {
					return
				}
			}
		case kind == reflect.Slice, kind == reflect.Array:
			for i := range v.Len() {
				if !yield("["+strconv.Itoa(i)+"]", v.Index(i)) {
					return
				}
			}
		case kind == reflect.Map:
			for _, part := range v.Seq2() {
				if !yield("[key]", part) {
					return
				}
			}
		}
	}
}
