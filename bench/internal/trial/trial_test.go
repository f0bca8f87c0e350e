package trial_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chanmq/chanmq/bench/internal/trial"
)

// deliver returns a contender that passes every number to arrive.
func deliver(senders int, arrive func(t *trial.T, seq int)) func(*trial.T) {
	return func(t *trial.T) {
		send := func() {
			t.Parallel(senders, func() {
				for seq, ok := t.Next(nil); ok; seq, ok = t.Next(nil) {
					arrive(t, seq)
				}
			})
		}
		t.WarmUp(send)
		t.Measure(send)
	}
}

func TestVerifier(t *testing.T) {
	const count, victim = 70_000, 66_000 // on the second page
	for name, test := range map[string]struct {
		instead func(t *trial.T)
		want    error
	}{
		"intact":            {func(t *trial.T) { t.Arrive(victim, true) }, nil},
		"lost":              {func(*trial.T) {}, trial.ErrLost},
		"duplicated":        {func(t *trial.T) { t.Arrive(victim, true); t.Arrive(victim, true) }, trial.ErrDuplicated},
		"one for another":   {func(t *trial.T) { t.Arrive(0, true) }, trial.ErrDuplicated},
		"damaged":           {func(t *trial.T) { t.Arrive(victim, false) }, trial.ErrDamaged},
		"number never sent": {func(t *trial.T) { t.Arrive(count, true) }, trial.ErrDamaged},
		"negative number":   {func(t *trial.T) { t.Arrive(-1, true) }, trial.ErrDamaged},
		"duplicated late": {func(t *trial.T) {
			t.Arrive(victim, true)
			t.Defer(func() { t.Arrive(victim, true) })
		}, trial.ErrDuplicated},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				plan := trial.Plan{Count: count, Limit: time.Minute}
				result, err := trial.New(plan, "").Run(t.Context(), deliver(4, func(t *trial.T, seq int) {
					if seq == victim {
						test.instead(t)
					} else {
						t.Arrive(seq, true)
					}
				}))
				if !errors.Is(err, test.want) || err == nil && result.Count != count {
					t.Errorf("got %d values and %v, want %v", result.Count, err, test.want)
				}
			})
		})
	}
}

func TestSenderStaysNearReceiverAndEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ahead = 100
		var overran atomic.Bool
		plan := trial.Plan{Time: time.Second, Ahead: ahead, Limit: time.Minute}
		result, err := trial.New(plan, "").Run(t.Context(), func(t *trial.T) {
			queue := make(chan int, 10*ahead)
			defer close(queue)
			t.Go(func() {
				for seq := range queue {
					time.Sleep(time.Millisecond)
					t.Arrive(seq, true)
				}
			})
			deliver(1, func(_ *trial.T, seq int) {
				if queue <- seq; len(queue) > ahead {
					overran.Store(true)
				}
			})(t)
		})
		if err != nil || overran.Load() || (result.Elapsed-time.Second).Abs() > 50*time.Millisecond {
			t.Errorf("took %v, overran %v, error %v; want about 1s", result.Elapsed, overran.Load(), err)
		}
	})
}

func TestLatencyLeavesOutThePauseAndTheWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := trial.Plan{Count: 3, Warm: 5 * time.Second, Pause: time.Second, Limit: time.Minute}
		result, err := trial.New(plan, "").Run(t.Context(), deliver(1, func(t *trial.T, seq int) {
			time.AfterFunc(7*time.Millisecond, func() { t.Arrive(seq, true) })
		}))
		if err != nil || result.Count != 3 || len(result.Latencies) != 3 || result.Latencies[2] != 7*time.Millisecond {
			t.Errorf("got %v and %v, want three of 7ms", result.Latencies, err)
		}
	})
}
