package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxPath is how many levels an error's field path goes down.
const maxPath = 16

// exceededDepth ends the text of a syntax error for nesting past MaxDepth.
const exceededDepth = "exceeded max depth"

// explainJSONBody says why data did not decode into a t. The decoder's own text
// may quote the body, and for a method's error names no field, so the body is
// read again, slowly, to find the place.
func explainJSONBody(t reflect.Type, data []byte, cause error) error {
	if isUTF16(data) {
		return explainCharset(data)
	}
	if bytes.HasPrefix(data, utf8BOM) {
		data = slices.Concat([]byte("   "), data[len(utf8BOM):]) // keeps the offsets
	}
	if problem := syntaxProblem(data); problem != "" {
		return discreet(cause, "json: %s", problem)
	}
	f := faultFinder{data: data, dec: json.NewDecoder(bytes.NewReader(data)), fields: map[reflect.Type][]jsonField{}}
	if problem := f.value(t, 0); problem != "" {
		return discreet(cause, "json: %s%s", typeName(t), problem)
	}
	return discreet(cause, "json: the body does not fit %v", t)
}

// isUTF16 looks for a byte-order mark, or for ASCII in the first two code units.
func isUTF16(data []byte) bool {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return true
	}
	return len(data) >= 4 && (data[0]|data[2] == 0) != (data[1]|data[3] == 0)
}

func explainCharset(data []byte) error {
	if isUTF16(data) {
		return errors.New("json: the body looks like UTF-16; the sender must write UTF-8")
	}
	offset := 0
	for {
		r, n := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && n <= 1 {
			return fmt.Errorf("json: the body is not UTF-8 at offset %d; the sender must write UTF-8, or both ends must use another codec", offset)
		}
		offset += n
	}
}

// syntaxProblem returns "" if data is exactly one JSON value.
func syntaxProblem(data []byte) string {
	dec := json.NewDecoder(bytes.NewReader(data))
	err := dec.Decode(new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.HasSuffix(syntax.Error(), exceededDepth) {
			return fmt.Sprintf("the body is refused at offset %d: %v", syntax.Offset-1, errTooDeep)
		}
		return fmt.Sprintf("the body is not JSON: %s at offset %d", stumble(data, int(syntax.Offset)-1), syntax.Offset-1)
	}
	switch rest := bytes.TrimLeft(data[dec.InputOffset():], jsonSpace); {
	case errors.Is(err, io.EOF):
		return "the body is empty"
	case err != nil:
		return fmt.Sprintf("the body is cut off after %d bytes", len(data))
	case len(rest) > 0:
		return fmt.Sprintf("the body has text after its value, at offset %d; a message holds one value", len(data)-len(rest))
	}
	return ""
}

// stumble names what the parser met at offset, if it is a common slip.
func stumble(data []byte, offset int) string {
	before, rest := bytes.TrimRight(data[:offset], jsonSpace), data[offset:]
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(rest, []byte(p)) })
	}
	switch {
	case starts("}", "]") && bytes.HasSuffix(before, []byte(",")):
		return "a comma before the closing bracket"
	case starts("NaN", "Infinity"):
		return "NaN or infinity"
	case starts("//", "/*", "#"):
		return "a comment"
	case starts("```"):
		return "a Markdown fence"
	case starts("'"):
		return "a single quote"
	default:
		return "unexpected character"
	}
}
