// Package mailbox passes values to one owner in batches, without ever blocking
// those who post. Its users bound what they put in.
package mailbox

import "sync"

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

// A Mailbox holds what was posted and not yet taken.
type Mailbox[T any] struct {
	// Ready is raised when the mailbox stops being empty.
	Ready Signal

	mu    sync.Mutex
	items []T
}

// New returns an empty mailbox.
func New[T any]() *Mailbox[T] { return &Mailbox[T]{Ready: NewSignal()} }

// Post adds v.
func (m *Mailbox[T]) Post(v T) {
	m.mu.Lock()
	m.items = append(m.items, v)
	first := len(m.items) == 1
	m.mu.Unlock()
	if first {
		m.Ready.Raise()
	}
}

// Take returns everything posted, in order, and reuses spent, which is what the
// previous Take returned.
func (m *Mailbox[T]) Take(spent []T) []T {
	clear(spent)
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = spent[:0]
	return items
}
