package main

import (
	"errors"
	"fmt"
	"sync"
)

// ledger records what became of each job. It is safe for concurrent use.
type ledger struct {
	mu     sync.Mutex
	jobs   []fate
	counts tally
}

type fate struct {
	acked  bool
	failed bool // a worker retried or rejected it, so it may be in the failure queue
	parked bool // it was seen in the failure queue
}

func (f fate) settled() bool { return f.acked || f.parked }

type tally struct {
	confirmed                    int // jobs 0 to confirmed-1
	deliveries                   int
	acked, parked                int // distinct jobs; one that is both counts as acked
	duplicated                   int // acks beyond a job's first
	retried, rejected, postponed int
}

func (t tally) received() int { return t.acked + t.parked }

func newLedger(jobs int) *ledger { return &ledger{jobs: make([]fate, jobs)} }

func (l *ledger) tally() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// record takes what a client, or the walk over the failure queue, says of job n.
func (l *ledger) record(what verb, n int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n < 0 || n >= len(l.jobs) {
		return fmt.Errorf("job %d was never sent", n)
	}
	job, t := &l.jobs[n], &l.counts
	switch what {
	case confirmed:
		t.confirmed = n + 1
		return nil
	case parked:
		if !job.settled() {
			t.parked++
		}
		job.parked = true
		return nil
	case acked:
		if job.acked {
			t.duplicated++
		} else if t.acked++; job.parked {
			t.parked--
		}
		job.acked = true
	case retried:
		job.failed = true
		t.retried++
	case rejected:
		job.failed = true
		t.rejected++
	case postponed:
		t.postponed++
	default:
		return fmt.Errorf("unknown report %q", what)
	}
	t.deliveries++
	return nil
}

// forgetParked takes back every sighting in the failure queue, so that each job there must be seen again.
func (l *ledger) forgetParked() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := range l.jobs {
		l.jobs[n].parked = false
	}
	l.counts.parked = 0
}

// audit counts the confirmed jobs that are unaccounted for, and returns an error if anything is amiss.
func (l *ledger) audit() (lost int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var missing, blameless []int
	for n, job := range l.jobs {
		if n < l.counts.confirmed && !job.settled() {
			missing = append(missing, n)
		}
		if job.parked && !job.failed {
			blameless = append(blameless, n)
		}
	}
	return len(missing), errors.Join(
		complain(missing, "lost"),
		complain(blameless, "in the failure queue, though no worker failed them"),
	)
}

func complain(jobs []int, what string) error {
	if len(jobs) == 0 {
		return nil
	}
	return fmt.Errorf("%d jobs are %s, starting with %v", len(jobs), what, jobs[:min(len(jobs), 10)])
}
