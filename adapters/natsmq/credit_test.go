package natsmq

import (
	"testing"
	"time"
)

func TestCredit(t *testing.T) {
	for name, c := range map[string]struct {
		credit credit
		want   int
	}{
		"paused":                       {credit{}, 0},
		"empty window":                 {credit{window: 100}, 100},
		"the consumer's largest batch": {credit{window: 1000}, 500},
		"full window":                  {credit{window: 100, unsettled: 60, asked: 40, askedBytes: 5}, 0},
		"overfull after shrinking":     {credit{window: 2, unsettled: 60}, 0},
		"a little room, nothing asked": {credit{window: 100, unsettled: 99}, 1},
		"a little room, a pull open":   {credit{window: 100, unsettled: 70, asked: 6, askedBytes: 5}, 0},
		"a quarter free, a pull open":  {credit{window: 100, unsettled: 70, asked: 5, askedBytes: 5}, 25},
		"too many bytes on their way":  {credit{window: 100, asked: 4, askedBytes: 31}, 0},
	} {
		c.credit.maxBatch = 500
		if got := c.credit.next(10); got != c.want {
			t.Errorf("%s: pulls %d, want %d", name, got, c.want)
		}
	}
}

func TestCreditOfAPullThatUsesItsLastByte(t *testing.T) {
	c := credit{window: 8, maxBatch: 8}
	c.next(10)
	c.unsettled++
	c.spend(1, 10)
	if got := c.next(10); got != 7 {
		t.Fatalf("pulls %d, want 7", got)
	}
}

func TestNakDelaySurvivesRounding(t *testing.T) {
	const ackWait = 2500 * time.Millisecond
	for _, delay := range []time.Duration{time.Second, 4300 * time.Millisecond, time.Minute} {
		for ms := range 1000 {
			now := time.UnixMilli(1e12 + int64(ms))
			sent := nakDelay(delay, ackWait, now)
			due := now.Add(sent - ackWait).Truncate(time.Second).Add(ackWait)
			if due.Before(now.Add(delay)) || sent > delay+time.Second {
				t.Fatalf("%v is sent as %v, and after a restart ends in %v", delay, sent, due.Sub(now))
			}
		}
	}
}
