package nsqmq

import (
	"time"

	"github.com/chanmq/chanmq/adapters"
)

const (
	// minQuiet is the silence, beyond a round trip, after which a burst is over.
	minQuiet = 500 * time.Microsecond
	maxRTT   = time.Second

	growth    = 4
	maxCredit = 1 << 14
	// How many messages must come in batches to make up for the wait that a lapse
	// costs. That wait only delays a stream, but it idles every caller.
	streamPayoff = 8
	callPayoff   = 256
	// maxMisses caps the pause in growth at 2<<maxMisses quiet times, and
	// 1<<maxMisses messages.
	maxMisses = 3
)

// A pace decides how many messages nsqd may send on a link beyond those that we
// hold. nsqd flushes its buffer when that credit runs out, and otherwise only
// when the buffer fills or a slow timer fires. So a credit of 1 gives the least
// latency and a large one the most throughput: credit grows while it is used,
// and lapses to 1 when the link goes quiet. If it paid off, it resumes where it
// was. If not, it resumes a step lower and stays there for a while, or each
// message of a dialogue would wait for a lapse.
type pace struct {
	credit int
	used   int // messages towards the next growth
	run    int // messages that came in batches; each lapse halves it
	payoff int // the run that makes a lapse no miss
	resume int // what credit returns to from 1

	rtt    time.Duration
	since  time.Time // the last arrival, or when nsqd was last let go on
	lapsed time.Time // the last lapse, until we know whether it was early

	misses int       // lapses in a row whose run fell short
	missed time.Time // the last of them
	skip   int       // messages to let pass before growing again
}

func newPace(kind adapters.Kind, rtt time.Duration) pace {
	p := pace{credit: 1, payoff: callPayoff, rtt: min(rtt, maxRTT)}
	if kind == adapters.Queue || kind == adapters.Topic {
		p.payoff = streamPayoff
	}
	return p
}

// quiet is how long nsqd may be silent although it has messages and credit.
func (p *pace) quiet() time.Duration { return minQuiet + p.rtt*3/2 }

// opened notes that nsqd, which had to stop, may now send again.
func (p *pace) opened(now time.Time) { p.since = now }

// arrived notes n messages, of which the latest credit allowed open.
func (p *pace) arrived(n, open int, now time.Time) {
	if p.credit == 1 {
		p.measure(n > open, now)
	}
	p.since = now
	p.used, p.skip = p.used+n, max(p.skip-n, 0)
	if n > 1 {
		p.run = min(p.run+n, p.payoff<<maxMisses)
	}
	switch {
	case p.used < p.credit:
		return
	case p.credit < p.resume:
		p.credit = p.resume
	case p.skip == 0 && (p.misses == 0 || now.Sub(p.missed) >= p.quiet()*2<<p.misses):
		p.credit = min(p.credit*growth, maxCredit)
	}
	p.used = 0
}

// measure follows the round trip as it changes. Messages beyond the credit of 1
// left nsqd before it heard of the lapse, so they show how long news takes. Any
// other came at least a round trip after it was allowed.
func (p *pace) measure(overdrawn bool, now time.Time) {
	switch {
	case !overdrawn:
		p.rtt = min(p.rtt, now.Sub(p.since))
	case !p.lapsed.IsZero():
		p.rtt = min(now.Sub(p.lapsed), maxRTT)
	}
	p.lapsed = time.Time{}
}

// lapse takes credit back to 1, which makes nsqd send what it has buffered.
func (p *pace) lapse(now time.Time) {
	if p.run >= p.payoff {
		p.misses, p.skip, p.resume = 0, 0, p.credit
	} else {
		p.misses = min(p.misses+1, maxMisses)
		p.skip, p.missed = 1<<p.misses, now
		p.resume = min(p.credit/growth, p.run/2)
	}
	p.credit, p.used, p.run, p.lapsed = 1, 0, p.run/2, now
}
