package main

import (
	"github.com/chanmq/chanmq/bench/internal/trial"
)

// leastShare is the part of the hand-tuned client's rate that every interface must reach.
const leastShare = 0.7

var wideTable = &table{
	section: "wide", title: "Every interface", rounds: 5, share: 0.2, matches: wideMatches, perSystem: true, condensed: true,
	about: "Each row changes one thing in the job, beside the hand-tuned client doing the same work: it waits for each confirm " +
		"where `Publish` and `Replay` do, that of a replay's removal too, and acks a relayed, retried or failed message once its copy is confirmed. " +
		"Streams are timed after a short warm-up, for 0.2 s a round, or 1 s with 100 bindings; a backlog, from binding to its last value. " +
		"Every row must reach 70%.",
	columns: []column{
		caseColumn, text("Interface", contenderColumn.cell), rateColumn, cpuColumn, allocsColumn,
		figure("By hand", func(r row) float64 { return r.best(r.versus).rate() }, perSecond),
		figure("Share", func(r row) float64 { return r.ratioTo(r.versus) }, func(share float64) string {
			if share < leastShare {
				return "**" + percent(share) + "**, missed"
			}
			return percent(share)
		}),
	},
}

// beside returns a match of chanmq's interfaces and the hand-tuned client, if there is one.
func (m match) beside(byHand func(*trial.T), interfaces ...contender) match {
	for _, c := range interfaces {
		c.versus = roleHand
		m.contenders = append(m.contenders, c)
	}
	if byHand != nil {
		m.contenders = append(m.contenders, contender{name: "tuned by hand", role: roleHand, run: byHand})
	}
	return m
}

// shaped is the job with other values.
func shaped[T any](name string, s *system, values shape[T]) match {
	return match{name: name, size: values.size}.beside(live(values, byHand[T]{dial: s.dial}.open),
		contender{name: "Sender.C, Receiver.C", run: live(values, ours[T]{system: s}.open)})
}

func wideMatches(_ *config, s *system) []match {
	type (
		us   = ours[Order]
		them = byHand[Order]
		o    = *ourClient[Order]
		h    = *handClient[Order]
		work = func(shape[Order], opener[Order]) func(*trial.T)
	)
	our := func(name string, do work, how us) contender {
		how.system = s
		return contender{name: name, run: do(orders, how.open)}
	}
	their := func(do work, how them) func(*trial.T) {
		how.dial = s.dial
		return do(orders, how.open)
	}
	const both, many = "Sender.C, Receiver.C", 100
	wide := func(values shape[Order], open opener[Order]) func(*trial.T) { return spread(many, values, open) }
	headed := func(_ shape[Order], open opener[Order]) func(*trial.T) { return live(ordersWithHeaders, open) }
	retryByHand := their(live, them{recv: h.retryByCopy})
	switch s {
	case jetStream:
		retryByHand = their(live, them{recv: h.retryByNak})
	case coreNATS: // where a retry never leaves the process
		retryByHand = nil
	}

	matches := []match{
		match{name: "stream"}.beside(their(live, them{}),
			our(both, live, us{}),
			our("Go", live, us{send: o.sendWithGo}),
			our("SendChan", live, us{send: o.sendChan}),
			our("RecvChan", live, us{recv: o.recvChan}),
			our("Each, 8 workers", live, us{recv: o.each}),
			our("EachByKey, 8 workers", live, us{recv: o.eachByKey}),
			our("EachBatch of 100", live, us{recv: o.eachBatch})),
		match{name: "1 goroutine"}.beside(their(live, them{waiters: 1}), our("Publish", live, us{send: o.publish})),
		match{name: "64 goroutines"}.beside(their(live, them{waiters: 64}), our("Publish", live, us{send: o.publish, senders: 64})),
		match{name: "relay"}.beside(their(live, them{recv: h.relay}),
			our("Pipe", live, us{recv: o.pipe}),
			our("AckAfter", live, us{recv: o.ackAfter})),
		match{name: "retrying"}.beside(retryByHand, our("Retry, once and at once", live, us{recv: o.retryOnce})),
		match{name: "binding and closing"}.beside(their(churn, them{lone: true}), our("Send, Recv, one value, Close", churn, us{})),
		shaped("gob codec", s, gobOrders),
		shaped("raw codec", s, blobs),
		match{name: "two headers"}.beside(their(headed, them{}), our("Go, Receiver.C", headed, us{send: o.sendWithGo})),
		shaped("16 B, a number", s, ticks),
		shaped("256 B, a map of text", s, labels),
		shaped("4 KiB, floats", s, series),
		shaped("256 KiB, prose and bytes", s, documents),
		match{name: "100 bindings", many: true}.beside(their(wide, them{queues: many}), our(both, wide, us{})),
	}
	if s.stores() {
		waiting := func(name string) match { return match{name: name, counted: true, backlog: true} }
		matches = append(matches,
			waiting("backlog").beside(their(backlog, them{}), our("Receiver.C", backlog, us{})),
			match{name: "failing"}.beside(their(live, them{recv: h.reject}), our("Reject", live, us{recv: o.reject})),
			waiting("listing").beside(nil, our("Failures", backlog, us{prepare: o.rejectBacklog, recv: o.list})),
			waiting("replaying").beside(their(backlog, them{recv: h.replay}),
				our("Replay", backlog, us{prepare: o.rejectBacklog, recv: o.replay})))
	}
	if s != memory {
		matches = append(matches, match{name: "5 ms each way", slow: true}.beside(their(live, them{}), our(both, live, us{})))
	}
	return matches
}
