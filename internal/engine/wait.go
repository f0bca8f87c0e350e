package engine

import (
	"context"
	"time"

	"github.com/chanmq/chanmq/internal/agenda"
)

// A gate wakes everyone who waits for a change. It is guarded by the mutex of
// the state that changes, and costs nothing while nobody waits.
type gate struct{ ch chan struct{} }

func (g *gate) wait() <-chan struct{} {
	if g.ch == nil {
		g.ch = make(chan struct{})
	}
	return g.ch
}

func (g *gate) open() {
	if g.ch != nil {
		close(g.ch)
		g.ch = nil
	}
}

// await waits on each channel that pending returns, until it returns nil.
func await(ctx context.Context, pending func() <-chan struct{}) error {
	for ch := pending(); ch != nil; ch = pending() {
		select {
		case <-ch:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// An alarm is one timer that serves many due times. It is guarded by its
// owner's mutex, and whoever receives from C calls rang.
type alarm struct {
	*time.Timer
	due time.Duration
}

func newAlarm() alarm {
	t := time.NewTimer(agenda.Never)
	t.Stop()
	return alarm{t, agenda.Never}
}

// by makes the alarm ring at due, unless it rings sooner.
func (a *alarm) by(now, due time.Duration) {
	if due < a.due {
		a.due = due
		a.Reset(due - now)
	}
}

func (a *alarm) rang() { a.due = agenda.Never }
