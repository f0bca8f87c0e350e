package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPlanFillsInWhatIsMissing(t *testing.T) {
	for _, c := range []struct{ given, want plan }{
		{plan{}, plan{length: 30 * time.Second, messages: 120_000, faults: 24}},
		{plan{length: time.Minute}, plan{length: time.Minute, messages: 240_000, faults: 48}},
		{plan{faults: 4}, plan{length: 5 * time.Second, messages: 20_000, faults: 4}},
		{plan{messages: 1e6, faults: 200}, plan{length: 250 * time.Second, messages: 1e6, faults: 200}},
	} {
		got := c.given
		if err := got.complete(); err != nil || got != c.want {
			t.Errorf("%+v became %+v, %v; want %+v", c.given, got, err, c.want)
		}
	}
	for _, bad := range []plan{{messages: -1}, {length: -1}, {messages: 5, faults: 5}} {
		if bad.complete() == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestSendingKeepsPaceWithClockAndFaults(t *testing.T) {
	p := plan{length: 10 * time.Second, messages: 1000, faults: 9}
	for _, c := range []struct {
		elapsed          time.Duration
		faultsDone, want int
	}{
		{time.Second, 0, 100}, {time.Hour, 0, 200}, {5 * time.Second, 4, 500}, {time.Hour, 9, 1000},
	} {
		if got := p.allowance(c.elapsed, c.faultsDone); got != c.want {
			t.Errorf("after %v and %d faults: %d messages, want %d", c.elapsed, c.faultsDone, got, c.want)
		}
	}
}

func TestAShortRunHasEveryFaultInASeededOrder(t *testing.T) {
	p := plan{faults: 8}
	faults := p.deal(rand.New(rand.NewPCG(1, 0)))
	for f := range faultKinds {
		if !slices.Contains(faults, f) {
			t.Errorf("%v lacks %v", faults, f)
		}
	}
	if again := p.deal(rand.New(rand.NewPCG(1, 0))); !slices.Equal(faults, again) {
		t.Errorf("one seed gave %v and %v", faults, again)
	}
}

func TestLedger(t *testing.T) {
	for _, c := range []struct {
		reports                    string
		received, duplicated, lost int
		sound                      bool
	}{
		{"confirmed 1,acked 0,acked 1", 2, 0, 0, true},
		{"confirmed 0,acked 0,acked 0", 1, 1, 0, true},
		{"confirmed 0,rejected 0,parked 0,parked 0", 1, 0, 0, true},
		{"confirmed 0,retried 0,parked 0,acked 0", 1, 0, 0, true},
		{"confirmed 1,acked 1,acked 1", 1, 1, 1, false},
		{"confirmed 2,rejected 0,retried 1,postponed 2", 0, 0, 3, false},
		{"confirmed 0,postponed 0,parked 0", 1, 0, 0, false},
	} {
		book := newLedger(3)
		for report := range strings.SplitSeq(c.reports, ",") {
			if err := new(child).take(report, book); err != nil {
				t.Fatal(err)
			}
		}
		lost, err := book.audit()
		got := book.tally()
		if got.received() != c.received || got.duplicated != c.duplicated || lost != c.lost || (err == nil) != c.sound {
			t.Errorf("%s: %+v, lost %d, %v", c.reports, got, lost, err)
		}
	}
	for _, nonsense := range []string{"acked 3", "acked -1", "acked", "eaten 1"} {
		if new(child).take(nonsense, newLedger(3)) == nil {
			t.Errorf("%q was accepted", nonsense)
		}
	}
}

func TestAJobThatLeavesTheFailureQueueIsLost(t *testing.T) {
	book := newLedger(3)
	take := func(reports ...string) {
		for _, report := range reports {
			if err := new(child).take(report, book); err != nil {
				t.Fatal(err)
			}
		}
	}
	take("confirmed 2", "rejected 0", "parked 0", "rejected 1", "parked 1", "retried 2", "parked 2", "acked 2")
	book.forgetParked()
	take("parked 1")
	if lost, err := book.audit(); lost != 1 || err == nil || book.tally().received() != 2 {
		t.Errorf("%+v, lost %d, %v; want job 0 lost", book.tally(), lost, err)
	}
}

func TestAClientIsMeasuredOnlyWhileWarmAndBusy(t *testing.T) {
	for reports, want := range map[string][]usage{
		"measured 1 1,confirmed 0,measured 2 2,measured 3 3":                             {{2, 2}},
		"acked 0,measured 1 1,rejected 1,measured 2 2,measured 3 3,acked 2,measured 4 4": {{2, 2}, {4, 4}},
	} {
		c, book := new(child), newLedger(3)
		for report := range strings.SplitSeq(reports, ",") {
			if err := c.take(report, book); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(c.trend.samples, want) {
			t.Errorf("%s: samples %v, want %v", reports, c.trend.samples, want)
		}
	}
}

func TestTrendTellsLeaksFromOutages(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		sample func(i int) usage
		grows  bool
	}{
		"flat":           {func(int) usage { return usage{2 * mib, 20} }, false},
		"late outages":   {func(i int) usage { return usage{2*mib + i/70*(i%2)*30*mib, 20 - i%2*15} }, false},
		"heap leak":      {func(i int) usage { return usage{2*mib + i*mib/2, 20} }, true},
		"goroutine leak": {func(i int) usage { return usage{2 * mib, 20 + i/4} }, true},
	} {
		var tr trend
		for i := range 100 {
			tr.add(c.sample(i))
		}
		if early, late, ok := tr.earlyAndLate(); !ok || late.outgrew(early) != c.grows {
			t.Errorf("%s: early %v, late %v", name, early, late)
		}
	}
}
