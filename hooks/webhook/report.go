package webhook

import (
	"bytes"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/chanmq/chanmq"
)

const (
	maxNames = 10   // entries with a name of their own in one report
	maxText  = 1024 // bytes of a name, ID or error
	maxBody  = 4096
)

// A Report is the body of a post in the JSON format. It covers every event since
// the last post that succeeded.
type Report struct {
	Title   string  `json:"title"`
	Total   int     `json:"total"` // the sum of the entries' counts
	Entries []Entry `json:"entries"`
}

// An Entry sums up the events of one kind, name and group, and gives the first
// of them as an example.
type Entry struct {
	Kind  string `json:"kind"` // such as "failed"
	Name  string `json:"name,omitempty"`
	Group string `json:"group,omitempty"`
	// Others marks the entry for all names of this kind beyond a report's first ten.
	Others bool `json:"others,omitempty"`

	Count int       `json:"count"` // of messages, or of events that concern none
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`

	ID       string `json:"id,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"` // up to 1 KiB
	// Body is up to 4 KiB of the message, if Config.IncludeBody is set, and
	// BodySize is its whole length.
	Body     []byte `json:"body,omitempty"`
	BodySize int    `json:"body_size,omitempty"`
}

// A tally is an Entry in the making. Its error and body are as the event gave
// them, so that counting an event costs neither a copy nor a call to user code.
type tally struct {
	Entry
	err error
}

// A summary counts any number of events in bounded space.
type summary []tally

func tallyOf(e chanmq.Event, includeBody bool) tally {
	t := tally{err: e.Err, Entry: Entry{
		Kind: string(e.Kind), Name: e.Name, Group: e.Group,
		Count: max(e.Count, 1), First: e.Time, Last: e.Time, ID: e.ID, Attempts: e.Attempts,
	}}
	if includeBody {
		t.Body, t.BodySize = e.Body[:min(len(e.Body), maxBody)], len(e.Body)
	}
	return t
}

// add counts t, which is no older than what s holds.
func (s *summary) add(t tally) {
	i := s.index(t)
	if i < 0 && len(*s) >= maxNames {
		t.Name, t.Group, t.Others = "", "", true
		i = s.index(t)
	}
	if i < 0 {
		t.Body = bytes.Clone(t.Body)
		*s = append(*s, t)
		return
	}
	(*s)[i].Count += t.Count
	(*s)[i].Last = t.Last
}

func (s *summary) index(t tally) int {
	return slices.IndexFunc(*s, func(u tally) bool {
		return u.Kind == t.Kind && u.Name == t.Name && u.Group == t.Group && u.Others == t.Others
	})
}

func (s *summary) total() (n int) {
	for _, t := range *s {
		n += t.Count
	}
	return n
}

func (s *summary) report(title string) Report {
	r := Report{Title: title, Total: s.total()}
	for _, t := range *s {
		e := t.Entry
		if t.err != nil {
			e.Error = fmt.Sprint(t.err) // unlike t.err.Error, this survives a nil pointer
		}
		e.Name, e.Group, e.ID, e.Error = clip(e.Name, maxText), clip(e.Group, maxText), clip(e.ID, maxText), clip(e.Error, maxText)
		e.First, e.Last = e.First.UTC(), e.Last.UTC()
		r.Entries = append(r.Entries, e)
	}
	return r
}

// clip cuts s to at most limit bytes, between characters, and marks the cut.
func clip(s string, limit int) string {
	const mark = "…"
	if len(s) <= limit {
		return s
	}
	end := limit - len(mark)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}
