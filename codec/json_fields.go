package codec

import (
	"reflect"
	"slices"
	"strings"
)

// A jsonField is a struct field that encoding/json reads and writes.
type jsonField struct {
	key    string // in the JSON object
	path   string // in Go, through embedded structs: "Base.ID"
	index  []int
	typ    reflect.Type
	tagged bool // the key comes from a tag
	quoted bool // the tag has the string option
	// indirect is set if the field is reached through an embedded pointer, and
	// sealed if that pointer is unexported, so that no decoder can set it.
	indirect, sealed bool
	// rival is the path of a field with an equal claim to the key. Neither is then written.
	rival string
}

// jsonFields lists the fields of a struct by encoding/json's rules: those of
// embedded structs are promoted, and of several with one key the shallowest
// wins, or else the tagged one.
func jsonFields(t reflect.Type) []jsonField {
	var fields []jsonField
	for _, f := range jsonCandidates(jsonField{typ: t}, nil) {
		i := slices.IndexFunc(fields, func(g jsonField) bool { return g.key == f.key })
		switch {
		case i < 0:
			fields = append(fields, f)
		case f.outranks(fields[i]):
			fields[i] = f
		case !fields[i].outranks(f):
			fields[i].rival = f.path
		}
	}
	return fields
}

func (f jsonField) outranks(g jsonField) bool {
	if len(f.index) != len(g.index) {
		return len(f.index) < len(g.index)
	}
	return f.tagged && !g.tagged
}

// jsonCandidates lists the fields under parent, a struct embedded in those of outer.
func jsonCandidates(parent jsonField, outer []reflect.Type) []jsonField {
	t := pointee(parent.typ)
	if slices.Contains(outer, t) {
		return nil
	}
	var fields []jsonField
	for sf := range t.Fields() {
		tag := sf.Tag.Get("json")
		embedded := sf.Anonymous && pointee(sf.Type).Kind() == reflect.Struct
		if tag == "-" || !sf.IsExported() && !embedded {
			continue
		}
		key, options, _ := strings.Cut(tag, ",")
		pointer := sf.Type.Kind() == reflect.Pointer
		f := jsonField{
			key:      key,
			path:     strings.TrimPrefix(parent.path+"."+sf.Name, "."),
			index:    slices.Concat(parent.index, sf.Index),
			typ:      sf.Type,
			tagged:   key != "",
			quoted:   slices.Contains(strings.Split(options, ","), "string"),
			indirect: parent.indirect || pointer,
			sealed:   parent.sealed || pointer && !sf.IsExported(),
		}
		if embedded && !f.tagged {
			fields = append(fields, jsonCandidates(f, append(outer, t))...)
			continue
		}
		if !f.tagged {
			f.key = sf.Name
		}
		fields = append(fields, f)
	}
	return fields
}
