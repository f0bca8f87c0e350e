package natsmq

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

const (
	// A protocol line of more than 4,096 bytes closes the connection. It holds a
	// subject, and a reply subject or a group.
	maxSubject      = 2048
	maxReplySubject = 4000
	maxAsset        = 255

	assetRule = `must be 1 to 255 bytes, with no space and none of . * > / \`
)

func checkSubject(name string) error {
	if len(name) > maxSubject {
		return fmt.Errorf("it is %d bytes long, and the limit on NATS is %d", len(name), maxSubject)
	}
	return subject.Check(name)
}

func checkGroup(group string) error {
	if len(group) > maxAsset || !printable(group) {
		return fmt.Errorf("a group's name on NATS is at most %d bytes of UTF-8, with no space or control character", maxAsset)
	}
	return nil
}

// checkConcrete says what is wrong with sending to name through a pattern.
func checkConcrete(pattern, name string) error {
	if err := checkSubject(name); err != nil {
		return err
	}
	if subject.Wild(name) {
		return errors.New("a message's name cannot have wildcards")
	}
	if name[0] == '$' && pattern[0] != '$' {
		return errors.New("subjects that begin with $ command the server, so a wildcard never stands for one")
	}
	return nil
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

// validAsset reports whether a stream or consumer can have this name.
func validAsset(name string) bool {
	return name != "" && len(name) <= maxAsset && printable(name) && !strings.ContainsAny(name, `.*>/\`)
}

// streamName names the stream that we create for a. Topics that begin with the
// same word share one, because streams cannot overlap or be merged: prices.eu
// and prices.us must already be together when prices.* is bound.
func streamName(a adapters.Address) string {
	if a.Kind == adapters.Queue {
		return assetName("queue", a.Name)
	}
	first, _, _ := strings.Cut(a.Name, ".")
	return assetName("topic", first)
}

// consumerName names the consumer that we create for a.
func consumerName(a adapters.Address) string {
	switch {
	case a.Kind == adapters.Queue:
		return assetName("queue", a.Name)
	case a.Group != "":
		return assetName("group", a.Group, a.Name)
	}
	return assetName("subscriber", a.Subscriber)
}

// assetName joins parts into a name that no other parts give, even on a file
// system that ignores case: if any had to be altered, their hash follows.
func assetName(kind string, parts ...string) string {
	const longest = 48
	name, altered := "chanmq_"+kind, false
	for _, part := range parts {
		label := strings.Map(func(r rune) rune {
			if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
				return unicode.ToLower(r)
			}
			return '-'
		}, part[:min(len(part), longest)])
		name += "_" + label
		altered = altered || label != part
	}
	if !altered {
		return name
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, " ")))
	return fmt.Sprintf("%s_%x", name, sum[:12])
}

// overlap reports whether some subject matches both patterns.
func overlap(a, b string) bool {
	for {
		x, restA, moreA := strings.Cut(a, ".")
		y, restB, moreB := strings.Cut(b, ".")
		switch {
		case x == ">" || y == ">":
			return true
		case x != y && x != "*" && y != "*":
			return false
		case !moreA || !moreB:
			return moreA == moreB
		}
		a, b = restA, restB
	}
}
