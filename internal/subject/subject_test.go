package subject_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chanmq/chanmq/internal/subject"
)

func TestCheck(t *testing.T) {
	for name, good := range map[string]bool{
		"a": true, "a.b": true, "*": true, ">": true, "a.*.c": true, "a.>": true, "é.张": true, "a#": true,
		"": false, ".": false, "a.": false, ".a": false, "a..b": false, "a.>.b": false, "a*": false, "a.b>": false,
		"a b": false, "a\r\n": false, "a\x00": false, "a\u00a0b": false, "\xff": false,
	} {
		if err := subject.Check(name); (err == nil) != good {
			t.Errorf("Check(%q) = %v", name, err)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"a", "a", true}, {"a", "A", false}, {"a", "a.b", false}, {"a.b", "a", false},
		{"a.*", "a.b", true}, {"a.*", "a", false}, {"a.*", "a.b.c", false},
		{"a.>", "a.b.c", true}, {"a.>", "a", false},
		{"a.>", "a.*", true}, {"a.*", "a.>", false}, {"a.b", "a.*", false},
	} {
		if got := subject.Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}

// FuzzMatch compares Match with a regular expression made from the pattern.
func FuzzMatch(f *testing.F) {
	f.Add("a.*.c", "a.b.c")
	f.Add("a.>", "a")
	f.Add("*.*", "é.+.x")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := subject.Match(pattern, name)
		if subject.Check(pattern) != nil || subject.Check(name) != nil || subject.Wild(name) {
			return
		}
		expr := strings.NewReplacer(`\*`, `[^.]+`, ">", ".+").Replace(regexp.QuoteMeta(pattern))
		if re, err := regexp.Compile("^" + expr + "$"); err == nil && re.MatchString(name) != got {
			t.Errorf("Match(%q, %q) = %v", pattern, name, got)
		}
	})
}
