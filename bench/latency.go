package main

import (
	"fmt"
	"time"
)

var latencyTable = &table{
	section: "latency", title: "A lone message", rounds: 9, share: 0.25,
	about: "The time from sending one order to having it decoded, with 2 to 3 ms of silence before each. " +
		"The bare client is the hand-tuned one, set for latency; on HTTPSQS it and the peer poll without rest.",
	columns: []column{
		brokerColumn, contenderColumn,
		figure("p50", func(r row) float64 { return r.latency(0.5) }, duration),
		figure("p99", func(r row) float64 { return r.latency(0.99) }, duration),
		figure("p50 to the bare client's", latencyRatio, multiple),
		text("At most", func(r row) string {
			if r.target == 0 {
				return ""
			}
			return verdict(fmt.Sprintf("%g×", r.target), latencyRatio(r), latencyRatio(r) <= r.target)
		}),
	},
	matches: func(_ *config, s *system) []match {
		r := rivalry[s].rivals[0]
		return []match{{name: "lone", pause: 2 * time.Millisecond, contenders: []contender{
			{name: "chanmq", versus: roleHand, target: 1.25, run: ourJob(s)},
			{name: "bare client", role: roleHand, run: handJob(s)},
			{name: r.name, role: rolePeer, run: r.run(stdJSON[Order]())},
		}}}
	},
}

func latencyRatio(r row) float64 { return r.latency(0.5) / r.best(roleHand).latency(0.5) }
