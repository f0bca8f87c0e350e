package bind

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
	"github.com/chanmq/chanmq/internal/subject"
)

// Limits that hold on every broker. Each has lower ones of its own.
const (
	maxName    = 1024
	maxKey     = 200
	maxID      = 200
	maxHeaders = 32 << 10
)

func badName(format string, args ...any) error {
	return fmt.Errorf("%w: %s", chanmq.ErrInvalidName, fmt.Sprintf(format, args...))
}

// checkName refuses what no broker could take as meant.
func checkName(a adapters.Address) error {
	if a.Kind == 0 {
		return senseless("the address is zero; make one with Queue, Topic, Service or Survey")
	}
	if err := checkText("the name", a.Name); err != nil {
		return err
	}
	if a.Group != "" {
		if err := checkText("the group's name", a.Group); err != nil {
			return err
		}
		if subject.Wild(a.Group) {
			return badName("a group's name cannot have wildcards")
		}
	}
	if a.Kind == adapters.Topic || a.Kind == adapters.Survey {
		if err := subject.Check(a.Name); err != nil {
			return badName("%v", err)
		}
	}
	if a.Kind != adapters.Topic && subject.Wild(a.Name) {
		return badName("only a Topic can have wildcards")
	}
	return nil
}

func checkText(what, text string) error {
	switch {
	case text == "":
		return badName("%s is empty", what)
	case len(text) > maxName:
		return badName("%s is over %d bytes", what, maxName)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return badName("%s has a control character or is not UTF-8", what)
	case text != strings.TrimSpace(text):
		return badName("%s begins or ends with a space", what)
	}
	return nil
}

// checkConcrete refuses a name under which a message cannot go to the address.
func checkConcrete(a adapters.Address, name string) error {
	if a.Kind != adapters.Topic {
		if name != a.Name {
			return badName("WithName needs a topic with wildcards")
		}
		return nil
	}
	if len(name) > maxName {
		return badName("the concrete name is over %d bytes", maxName)
	}
	if err := subject.Check(name); err != nil {
		return badName("%q: %v", name, err)
	}
	if subject.Wild(name) {
		return badName("%q has wildcards; give each value a concrete name with Route or WithName", name)
	}
	if !subject.Match(a.Name, name) {
		return badName("%q does not match %q", name, a.Name)
	}
	return nil
}

func checkHeader(h Header) error {
	size := 0
	for key, value := range h {
		switch {
		case key == "" || len(key) > maxKey:
			return badName("a header's key must have 1 to %d bytes", maxKey)
		case len(key) >= len(record.Prefix) && strings.EqualFold(key[:len(record.Prefix)], record.Prefix):
			return badName("header %q: keys that begin with %s are chanmq's own", key, record.Prefix)
		}
		size += len(key) + len(value)
	}
	if size > maxHeaders {
		return fmt.Errorf("%w: its headers have %d bytes, and the limit is %d", chanmq.ErrTooLarge, size, maxHeaders)
	}
	return nil
}
