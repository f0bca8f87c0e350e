package httpsqs

import (
	"testing"
	"time"
)

func TestPollingBacksOff(t *testing.T) {
	c := &connector{cfg: &Config{PollInterval: time.Second}}
	p, now := c.newPoller(), time.Now().Add(time.Hour).Truncate(time.Second)
	expect := func(idle, want time.Duration) {
		t.Helper()
		if got := p.pause(now.Add(idle)); got != want {
			t.Errorf("after %v the pause is %v, want %v", idle, got, want)
		}
	}
	p.stir(now) // a lone message
	expect(spinFor/2, 0)
	expect(2*tick, tick)
	expect(40*tick, 10*tick)
	expect(time.Hour, time.Second)

	now = now.Add(3 * tick)
	p.stir(now) // and one close behind it
	expect(spinFor, tick)

	for range maxSpinning {
		expect(0, 0)
		c.newPoller()
	}
	expect(0, tick)
}
