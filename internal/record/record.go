// Package record reads and writes what chanmq stores in a message's headers:
// the state of a retry, and the record of a failure.
package record

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// Prefix begins every header that belongs to chanmq.
const Prefix = "Chanmq-"

const (
	headerID       = Prefix + "Id"
	headerName     = Prefix + "Name"
	headerGroup    = Prefix + "Failed-Group"
	headerKind     = Prefix + "Failed-Kind"
	headerOrigin   = Prefix + "Failed-Origin"
	headerCause    = Prefix + "Failed-Cause"
	headerFailedAt = Prefix + "Failed-At"
	headerKey      = Prefix + "Failed-Key"

	maxCause = 2048
)

// A Record is the metadata of a delayed message or a copy. Any field may be zero.
type Record struct {
	ID        string // the original's, where the copy travels under another
	Name      string // the original's concrete name
	Attempt   int    // that this copy's first delivery is, or that failed last
	NotBefore time.Time

	Kind     string // of the address that failed it: queue or topic
	Origin   string // its name, as it was bound
	Group    string
	Cause    string
	FailedAt time.Time
	Key      string // unique to one failure
}

// Header returns the user's headers with the record's added.
func (r *Record) Header(user map[string]string) map[string]string {
	h := make(map[string]string, len(user)+4)
	maps.Copy(h, user)
	put := func(key, value string) {
		if value != "" {
			h[key] = value
		}
	}
	put(headerID, r.ID)
	put(headerName, r.Name)
	put(adapters.HeaderNotBefore, formatTime(r.NotBefore))
	put(headerKind, r.Kind)
	put(headerOrigin, r.Origin)
	put(headerGroup, r.Group)
	put(headerCause, Clip(r.Cause))
	put(headerFailedAt, formatTime(r.FailedAt))
	put(headerKey, r.Key)
	if r.Attempt > 0 {
		h[adapters.HeaderAttempt] = strconv.Itoa(r.Attempt)
	}
	return h
}

// Take removes chanmq's headers from m and returns them. It restores the name
// and ID of the original. A value that cannot be read counts as absent.
func Take(m *adapters.Message) (r Record) {
	ours := 0
	for key, value := range m.Header {
		if !strings.HasPrefix(key, Prefix) {
			continue
		}
		ours++
		switch key {
		case headerID:
			r.ID, m.ID = value, value
		case headerName:
			r.Name, m.Name = value, value
		case adapters.HeaderAttempt:
			if n, err := strconv.ParseUint(value, 10, 30); err == nil {
				r.Attempt = int(n)
			}
		case adapters.HeaderNotBefore:
			r.NotBefore = ParseTime(value)
		case headerKind:
			r.Kind = value
		case headerOrigin:
			r.Origin = value
		case headerGroup:
			r.Group = value
		case headerCause:
			r.Cause = value
		case headerFailedAt:
			r.FailedAt = ParseTime(value)
		case headerKey:
			r.Key = value
		}
	}
	if ours == len(m.Header) {
		m.Header = nil
	} else if ours > 0 {
		maps.DeleteFunc(m.Header, func(key, _ string) bool { return strings.HasPrefix(key, Prefix) })
	}
	return r
}

// Clip makes an error's text fit a header.
func Clip(text string) string {
	if len(text) > maxCause {
		text = text[:maxCause] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// ParseTime reads a header's time, or returns the zero time.
func ParseTime(value string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, value)
	return t
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

var wildcards = strings.NewReplacer("*", "_", ">", "__")

// FailureQueue returns the default name of an address's failure queue.
func FailureQueue(a adapters.Address) string {
	name := "failure." + wildcards.Replace(a.Name)
	if a.Group != "" {
		name += "." + a.Group
	}
	return name
}
