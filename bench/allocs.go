package main

import (
	"runtime"
	"strings"

	"github.com/chanmq/chanmq/bench/internal/trial"
)

// The owners of allocations.
const (
	byCodec   = "Codec"
	byLibrary = "Client library"
	byChanmq  = "chanmq"

	mostAllocs = 2
)

var allocsTable = &table{
	section: "scale", title: "Allocations for each message", rounds: 1, share: 1,
	about: "The job, both ends together, with every allocation traced to the innermost library on its stack. " +
		"Objects under 16 bytes with no pointers share blocks; the trace counts the blocks, and the total counts the objects.",
	columns: []column{
		brokerColumn, figure("In all", row.allocs, tenths),
		extraColumn(byCodec, tenths), extraColumn(byLibrary, tenths), extraColumn(byChanmq, digits),
		text("chanmq's at most", func(r row) string { return verdict("2", r.extra(byChanmq), r.extra(byChanmq) <= mostAllocs) }),
	},
	matches: func(_ *config, s *system) []match {
		return []match{{name: "allocations", contenders: []contender{{name: "chanmq", run: tracingAllocs(s)}}}}
	},
}

func tracingAllocs(s *system) func(*trial.T) {
	return func(t *trial.T) {
		e, queue := ours[Order]{system: s}.open(t, orders), t.Name()
		e.recv(queue)
		out := e.send(queue)

		defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
		runtime.MemProfileRate = 1
		before := allocsByOwner()
		t.Measure(func() { pump(t, orders, 1, out) })
		for owner, count := range allocsByOwner() {
			t.Record(owner, float64(count-before[owner])/float64(t.Sent()))
		}
	}
}

func allocsByOwner() map[string]int64 {
	collect() // the profile lags behind by two collections
	var records []runtime.MemProfileRecord
	n, fits := runtime.MemProfile(nil, true)
	for !fits {
		records = make([]runtime.MemProfileRecord, n+64)
		n, fits = runtime.MemProfile(records, true)
	}
	counts := map[string]int64{}
	for _, record := range records[:n] {
		counts[owner(record.Stack())] += record.AllocObjects
	}
	return counts
}

// owners are tried in order. The standard library works for its caller, and the
// benchmark's own allocations belong to nobody.
var owners = []struct{ prefix, owner string }{
	{"main.", ""},
	{"github.com/chanmq/chanmq/bench", ""},
	{"github.com/chanmq/chanmq/codec", byCodec},
	{"github.com/goccy/", byCodec},
	{"github.com/chanmq/", byChanmq},
	{"github.com/", byLibrary},
	{"net/http.", byLibrary},
}

func owner(stack []uintptr) string {
	for frames, more := runtime.CallersFrames(stack), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		for _, o := range owners {
			if strings.HasPrefix(frame.Function, o.prefix) {
				return o.owner
			}
		}
	}
	return ""
}
