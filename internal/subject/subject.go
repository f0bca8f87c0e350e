// Package subject checks and matches topic names: tokens between dots, where *
// stands for one token and a final > for one or more.
package subject

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Check says what is wrong with a topic's name, which may have wildcards.
func Check(name string) error {
	if !utf8.ValidString(name) {
		return errors.New("it is not UTF-8")
	}
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return errors.New("it has a space or a control character")
	}
	last := ""
	for token := range strings.SplitSeq(name, ".") {
		switch {
		case token == "":
			return errors.New("it has an empty token; put text before and after each dot")
		case last == ">":
			return errors.New("> must be its last token")
		case len(token) > 1 && strings.ContainsAny(token, "*>"):
			return errors.New("* and > must be whole tokens, as in prices.*")
		}
		last = token
	}
	return nil
}

// Wild reports whether name has a wildcard token.
func Wild(name string) bool {
	for token := range strings.SplitSeq(name, ".") {
		if token == "*" || token == ">" {
			return true
		}
	}
	return false
}

// Match reports whether pattern stands for everything that name does. The name
// is usually concrete, but may have wildcards too.
func Match(pattern, name string) bool {
	for {
		want, patternRest, morePattern := strings.Cut(pattern, ".")
		got, nameRest, moreName := strings.Cut(name, ".")
		switch {
		case want == ">":
			return true
		case want != got && (want != "*" || got == ">"):
			return false
		case !morePattern || !moreName:
			return morePattern == moreName
		}
		pattern, name = patternRest, nameRest
	}
}
