// Package gobwire walks a gob stream of one value without decoding it.
//
// Such a stream is a header of type definitions, then the value. Where the value
// has an interface that holds a type not yet defined, that definition comes late,
// in the middle of the value.
//
// The walk guards [encoding/gob.Decoder], which trusts the size that a map
// claims, recurses without limit and overlooks trailing data. It also tells which
// definitions a value needs, so that encoders and decoders can be reused.
package gobwire

// HeaderLen returns the length of the type definitions that data starts with.
func HeaderLen(data []byte) int {
	r := reader{data: data}
	for {
		start := r.pos
		r.openMessage()
		if r.id() >= 0 {
			return start
		}
		r.pos = r.end
	}
}

// A Scanner remembers the definitions of one stream, as a gob.Decoder does. After
// an error it must not be used again.
type Scanner struct {
	reader
	maxDepth int
	types    map[ID]*wireType
	scans    uint64
	root     *wireType   // of the last value
	traps    int         // places in it that a decoder cannot skip; see Unskippable
	late     int         // definitions that the last value had in it
	boxes    []*wireType // types of the last value's interfaces, if defined late
}

// NewScanner returns a Scanner that refuses values nested deeper than maxDepth.
func NewScanner(maxDepth int) *Scanner {
	return &Scanner{maxDepth: maxDepth, types: map[ID]*wireType{}}
}

// Scan checks that data[from:] is any new definitions and exactly one value. It
// reports whether some definitions came late. It does not keep data.
func (s *Scanner) Scan(data []byte, from int) (late bool, err error) {
	s.reader = reader{data: data, pos: from, end: from}
	s.scans++
	s.traps, s.late, s.boxes = 0, 0, s.boxes[:0]
	s.root = s.lookup(s.typeSequence(false))
	s.whole(s.root, 0)
	if s.pos < len(data) {
		s.corrupt("more data after its value")
	}
	s.data = nil
	return s.late > 0, s.err
}

// AppendLate appends, as header messages, the definitions that the last value
// needs and that came late, in that value or an earlier one.
func (s *Scanner) AppendLate(dst []byte) []byte {
	for _, t := range s.boxes {
		dst = s.appendDefinitions(dst, t)
	}
	return dst
}

func (s *Scanner) appendDefinitions(dst []byte, t *wireType) []byte {
	if t == nil || t.message == nil || t.written == s.scans {
		return dst
	}
	t.written = s.scans
	dst = append(dst, t.message...)
	for _, p := range t.parts {
		dst = s.appendDefinitions(dst, s.types[p.id])
	}
	return dst
}

// typeSequence reads definitions up to the id of the value that follows them.
func (s *Scanner) typeSequence(inBox bool) ID {
	for s.err == nil {
		if s.pos == s.end {
			s.openMessage()
		}
		start := s.pos
		id := s.id()
		if id >= 0 {
			return id
		}
		if -id < firstUserID || s.types[-id] != nil {
			s.corrupt("a second definition of a type")
		}
		t := s.definition()
		s.types[-id] = t
		if inBox {
			s.late++
			t.message = append(appendUint(nil, uint64(s.pos-start)), s.data[start:s.pos]...)
		}
		switch {
		case s.pos == s.end:
		case inBox:
			s.uint() // an interface within an interface: the length of its next piece
		default:
			s.corrupt("more data after a type definition")
		}
	}
	return 0
}

func (s *Scanner) lookup(id ID) *wireType {
	if id > 0 && int(id) < len(builtins) {
		return builtins[id]
	}
	t := s.types[id]
	if t == nil {
		s.corrupt("a value of a type that it does not define")
		return builtins[1]
	}
	return t
}

func (s *Scanner) typeOf(p *part) *wireType {
	if p.typ == nil {
		p.typ = s.lookup(p.id)
	}
	return p.typ
}

// whole passes a value that stands alone: a struct, or a zero and anything else.
func (s *Scanner) whole(t *wireType, depth int) {
	if t.kind != record && s.uint() != 0 {
		s.corrupt("a malformed value")
	}
	s.value(t, depth)
}

// value passes one value. Each takes at least a byte, so a count that lies runs
// into the end of the message.
func (s *Scanner) value(t *wireType, depth int) {
	if t.kind >= boxed && depth >= s.maxDepth {
		s.fail(ErrTooDeep)
		return
	}
	switch t.kind {
	case number:
		s.uint()
	case numberPair:
		s.uint()
		s.uint()
	case counted:
		s.bytes()
	case boxed:
		s.box(depth + 1)
	case list, dict:
		for n := s.uint(); n > 0 && s.err == nil; n-- {
			for i := range t.parts {
				s.value(s.typeOf(&t.parts[i]), depth+1)
			}
		}
	case record:
		for i := s.nextField(-1, len(t.parts)); i >= 0; i = s.nextField(i, len(t.parts)) {
			field, traps := &t.parts[i], s.traps
			s.value(s.typeOf(field), depth+1)
			if s.traps != traps {
				field.trapped = s.scans
			}
		}
	}
}

// box passes an interface value: the name of its type, which is empty for nil,
// any late definitions, the type's id, a length and the value.
func (s *Scanner) box(depth int) {
	if len(s.bytes()) == 0 {
		s.traps++
		return
	}
	t := s.lookup(s.typeSequence(true))
	if t.message != nil {
		s.boxes = append(s.boxes, t)
	}
	size := s.uint()
	start, late, traps := s.pos, s.late, s.traps
	s.whole(t, depth)
	s.traps = traps
	// A decoder skips an unwanted value by its length, so that must agree with the
	// walk. Late definitions split the value, and it then covers the first piece.
	if s.late != late {
		s.traps++
	} else if size != uint64(s.pos-start) {
		s.corrupt("an interface value of the wrong length")
	}
}
