package codec

import (
	"fmt"
	"reflect"
)

var errTooDeep = fmt.Errorf("it is nested deeper than the limit of %d levels", MaxDepth)

// A discreetError has a text that is safe to log and a cause whose text may not
// be: parsers such as time.Parse quote their input.
type discreetError struct {
	text  string
	cause error
}

func (e *discreetError) Error() string { return e.text }
func (e *discreetError) Unwrap() error { return e.cause }

func discreet(cause error, format string, args ...any) error {
	return &discreetError{text: fmt.Sprintf(format, args...), cause: cause}
}

const withheld = "its error may quote the value, so only errors.Is and errors.As reach it"

// typeName is how a type starts a field path, such as "Order.Lines[2].Qty".
func typeName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return typeName(t.Elem())
	}
	if t.Kind() == reflect.Struct && t.Name() == "" {
		return "struct"
	}
	if t.Name() != "" {
		return t.Name()
	}
	return "(" + t.String() + ")"
}
