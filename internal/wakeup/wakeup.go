// Package wakeup wakes a goroutine without ever blocking the one that asks.
package wakeup

// A Signal wakes one goroutine. Wakes that it has not yet seen count as one.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
