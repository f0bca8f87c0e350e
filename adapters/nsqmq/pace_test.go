package nsqmq

import (
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// A simulation drives a pace with no link and no clock.
type simulation struct {
	pace
	now time.Time
}

func simulate(rtt time.Duration) *simulation {
	return &simulation{newPace(adapters.Queue, rtt), time.Unix(1, 0)}
}

// exchange lets nsqd send, and has n messages arrive after d.
func (s *simulation) exchange(n int, d time.Duration) {
	s.opened(s.now)
	s.now = s.now.Add(d)
	s.arrived(n, s.credit, s.now)
}

func (s *simulation) fallQuiet() {
	s.now = s.now.Add(s.quiet())
	s.lapse(s.now)
}

// trips returns how many round trips a backlog takes to reach a full window.
func (s *simulation) trips(rtt time.Duration) (n int) {
	for ; s.credit < defaultMaxReady; n++ {
		s.exchange(s.credit, rtt)
	}
	return n
}

func TestCreditFollowsABacklog(t *testing.T) {
	const rtt = 100 * time.Microsecond
	s := simulate(rtt)
	if n := s.trips(rtt); n > 6 {
		t.Errorf("credit took %d round trips to grow", n)
	}
	if s.fallQuiet(); s.credit != 1 {
		t.Fatalf("credit is %d after a silence", s.credit)
	}
	if n := s.trips(rtt); n > 1 {
		t.Errorf("credit took %d round trips to grow back", n)
	}
}

func TestDialogueRarelyWaits(t *testing.T) {
	for _, rtt := range []time.Duration{50 * time.Microsecond, 10 * time.Millisecond} {
		s, waited := simulate(rtt), 0
		for range 1000 {
			if s.credit > 1 { // this message sits in nsqd's buffer
				s.fallQuiet()
				waited++
			}
			s.exchange(1, 2*rtt)
		}
		if waited > 100 {
			t.Errorf("round trip %v: %d of 1000 messages waited for a lapse", rtt, waited)
		}
		if took := time.Duration(s.trips(rtt)) * rtt; took > 20*time.Millisecond+32*rtt {
			t.Errorf("round trip %v: a backlog then took %v to get up to speed", rtt, took)
		}
	}
}

// Callers that each wait for an answer can never fill more credit than their number.
func TestCallersSettleOnCreditThatTheyCanFill(t *testing.T) {
	const rtt, callers, total = 100 * time.Microsecond, 20, 100_000
	s := &simulation{newPace(adapters.Service, rtt), time.Unix(1, 0)}
	start := s.now
	for sent := 0; sent < total; {
		n := min(s.credit, callers)
		if s.credit > callers {
			s.fallQuiet()
		}
		s.exchange(n, rtt)
		sent += n
	}
	if took, singly := s.now.Sub(start), total*rtt; took > singly/4 {
		t.Errorf("it took %v, and one at a time would take %v", took, singly)
	}
}

func TestCreditSurvivesGapsButNotLoneMessages(t *testing.T) {
	const rtt = 100 * time.Microsecond
	s := simulate(rtt)
	s.trips(rtt)
	for range 100 {
		s.fallQuiet()
		if s.exchange(streamPayoff, rtt); s.credit < defaultMaxReady {
			t.Fatalf("credit is %d after a gap between bursts", s.credit)
		}
	}
	for waits := 0; s.credit > 1; waits++ {
		if waits > maxMisses+2 {
			t.Fatalf("credit is still %d after %d lone messages", s.credit, waits)
		}
		s.fallQuiet()
		s.exchange(1, rtt)
	}
}

func TestQuietFollowsTheRoundTrip(t *testing.T) {
	const slow, fast = 10 * time.Millisecond, 100 * time.Microsecond
	s := simulate(fast)
	s.exchange(1, slow)
	s.fallQuiet() // too soon: four messages are on their way
	s.exchange(4, slow-s.quiet())
	if s.quiet() < slow {
		t.Errorf("quiet is %v on a link of %v", s.quiet(), slow)
	}
	s.credit = 1
	if s.exchange(1, fast); s.quiet() > time.Millisecond {
		t.Errorf("quiet is still %v on a link of %v", s.quiet(), fast)
	}
}

func TestOneSlowHandshakeDoesNotHoldCreditDown(t *testing.T) {
	const rtt = 100 * time.Microsecond
	s := simulate(maxRTT)
	s.credit = growth
	s.fallQuiet()
	if n := s.trips(rtt); n > 50 {
		t.Errorf("credit took %d round trips to grow", n)
	}
}
