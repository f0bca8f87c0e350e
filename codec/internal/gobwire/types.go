package gobwire

// An ID names a type within one stream.
type ID int32

// firstUserID is the lowest id that a stream may define.
const firstUserID = 64

type kind uint8

const (
	number kind = iota
	numberPair
	counted // a string, bytes, or what a type's own method wrote
	boxed   // an interface value
	list    // a slice or an array
	dict
	record
)

// builtins are the types that gob predefines, by id.
var builtins = [...]*wireType{
	1: {kind: number},     // bool
	2: {kind: number},     // int
	3: {kind: number},     // uint
	4: {kind: number},     // float
	5: {kind: counted},    // []byte
	6: {kind: counted},    // string
	7: {kind: numberPair}, // complex
	8: {kind: boxed},
}

// A wireType is as much of a type's definition as it takes to pass its values.
type wireType struct {
	kind  kind
	parts []part // the element; the key and element; or the fields
	// message is the definition as a message of its own, for one that a stream
	// gave in the middle of a value.
	message []byte
	// written is the value of Scanner.scans when message was last appended.
	written uint64
}

// A part is linked on first use, since it may be defined after the type it is in.
type part struct {
	name string // of a field
	id   ID
	typ  *wireType
	// trapped is the value of Scanner.scans when this field last could not be skipped.
	trapped uint64
}

// The fields of gob's own wireType struct, of which a definition sets one.
const (
	arrayField = iota
	sliceField
	structField
	mapField
	definitionFields = 7 // the others are for types with encoding methods
)

// definition reads what follows a negative type id.
func (r *reader) definition() *wireType {
	t := new(wireType)
	which := r.nextField(-1, definitionFields)
	fields := 1 // each kind starts with the name and id
	switch which {
	case -1:
		r.corrupt("an empty type definition")
	case arrayField:
		t.kind, t.parts, fields = list, make([]part, 1), 3
	case sliceField:
		t.kind, t.parts, fields = list, make([]part, 1), 2
	case structField:
		t.kind, fields = record, 2
	case mapField:
		t.kind, t.parts, fields = dict, make([]part, 2), 3
	default:
		t.kind = counted
	}
	for i := r.nextField(-1, fields); i >= 0; i = r.nextField(i, fields) {
		switch {
		case i == 0:
			r.nameAndID()
		case t.kind == record:
			for n := r.uint(); n > 0 && r.err == nil; n-- {
				t.parts = append(t.parts, r.nameAndID())
			}
		case i <= len(t.parts):
			t.parts[i-1].id = r.id()
		default:
			r.uint() // an array's length, which each value repeats
		}
	}
	if r.uint() != 0 {
		r.corrupt("a type definition of two kinds")
	}
	return t
}

func (r *reader) nameAndID() (p part) {
	for i := r.nextField(-1, 2); i >= 0; i = r.nextField(i, 2) {
		if i == 0 {
			p.name = string(r.bytes())
		} else {
			p.id = r.id()
		}
	}
	return p
}
