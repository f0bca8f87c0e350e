package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A faultFinder follows a type through well-formed JSON to the first value that
// does not fit. Its methods return that value's path and problem, or "" for none.
type faultFinder struct {
	data   []byte
	dec    *json.Decoder
	fields map[reflect.Type][]jsonField
}

// offset is where the next key or value starts.
func (f *faultFinder) offset() int {
	return len(f.data) - len(bytes.TrimLeft(f.data[f.dec.InputOffset():], jsonSpace+",:"))
}

func (f *faultFinder) value(t reflect.Type, depth int) string {
	elem := pointee(t)
	if depth < maxPath && !implements(elem, jsonUnmarshaler, textUnmarshaler) {
		switch first, kind := f.data[f.offset()], elem.Kind(); {
		case first == '{' && (kind == reflect.Struct || kind == reflect.Map), first == '[' && (kind == reflect.Slice || kind == reflect.Array):
			return f.container(elem, depth+1)
		}
	}
	offset, raw := f.offset(), f.skip()
	return misfit(t, offset, raw, json.Unmarshal(raw, reflect.New(t).Interface()))
}

func (f *faultFinder) container(t reflect.Type, depth int) string {
	f.token()
	for i := 0; f.dec.More(); i++ {
		var step, problem string
		switch {
		case t.Kind() == reflect.Struct:
			step, problem = f.field(t, depth)
		case t.Kind() == reflect.Map:
			step, problem = "[key]", f.entry(t, depth) // a map's keys are content
		case t.Kind() == reflect.Array && i >= t.Len():
			f.skip()
		default:
			step, problem = "["+strconv.Itoa(i)+"]", f.value(t.Elem(), depth)
		}
		if problem != "" {
			return step + problem
		}
	}
	f.token()
	return ""
}

func (f *faultFinder) field(t reflect.Type, depth int) (step, problem string) {
	if _, ok := f.fields[t]; !ok {
		f.fields[t] = jsonFields(t)
	}
	key, fields := f.token(), f.fields[t]
	i := slices.IndexFunc(fields, func(g jsonField) bool { return g.key == key })
	if i < 0 {
		i = slices.IndexFunc(fields, func(g jsonField) bool { return strings.EqualFold(g.key, key) })
	}
	switch {
	case i < 0:
		f.skip()
	case fields[i].quoted:
		holder := reflect.StructOf([]reflect.StructField{{Name: "V", Type: fields[i].typ, Tag: `json:",string"`}})
		offset := f.offset()
		if json.Unmarshal(fmt.Appendf(nil, `{"V":%s}`, f.skip()), reflect.New(holder).Interface()) != nil {
			return "." + fields[i].path, fmt.Sprintf(", at offset %d: its tag asks for a string that holds a valid %v", offset, fields[i].typ)
		}
	default:
		return "." + fields[i].path, f.value(fields[i].typ, depth)
	}
	return "", ""
}

func (f *faultFinder) entry(t reflect.Type, depth int) string {
	offset := f.offset()
	f.token()
	alone := fmt.Appendf(nil, "{%s:null}", f.data[offset:f.dec.InputOffset()])
	if json.Unmarshal(alone, reflect.New(reflect.MapOf(t.Key(), rawMessageType)).Interface()) != nil {
		return fmt.Sprintf(", at offset %d: the key is not a valid %v", offset, t.Key())
	}
	return f.value(t.Elem(), depth)
}

// token reads a bracket or a key. Like skip, it cannot fail on well-formed JSON.
func (f *faultFinder) token() string {
	token, _ := f.dec.Token()
	key, _ := token.(string)
	return key
}

func (f *faultFinder) skip() (raw json.RawMessage) {
	_ = f.dec.Decode(&raw)
	return raw
}

// misfit describes err, the outcome of decoding raw into a t.
func misfit(t reflect.Type, offset int, raw []byte, err error) string {
	if err == nil {
		return ""
	}
	t = pointee(t)
	_, mismatch := errors.AsType[*json.UnmarshalTypeError](err)
	found, zero := jsonKind(raw[0]), reflect.Zero(t)
	var problem string
	switch {
	case t == timeType:
		problem = "a time must be a string in RFC 3339 form, such as 2006-01-02T15:04:05Z"
	case implements(t, jsonUnmarshaler, textUnmarshaler):
		problem = fmt.Sprintf("the unmarshaling method of %v refused %s; %s", t, found, withheld)
	case found == "a number" && (zero.CanInt() || zero.CanUint()):
		problem = fmt.Sprintf("the number is not written as a whole number in the range of %v", t)
	case found == "a number" && zero.CanFloat():
		problem = fmt.Sprintf("the number is outside the range of %v", t)
	case found == "a string" && t.Kind() == reflect.Slice && !mismatch:
		problem = "the string is not base64"
	default:
		problem = fmt.Sprintf("found %s that does not fit %v", found, t)
	}
	return fmt.Sprintf(", at offset %d: %s", offset, problem)
}

func jsonKind(first byte) string {
	switch first {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	default:
		return "a number"
	}
}
