package engine

import "github.com/chanmq/chanmq/internal/fifo"

// trayCap is the buffer of a receiver's channel. A buffer saves a goroutine
// switch for each message; its price is that we learn only by looking what the
// reader has taken.
const trayCap = 1024

// A tray is a receiver's channel, and the queue of what does not fit on it yet.
// It never blocks, and has no lock.
type tray[M Carrier] struct {
	ch      chan M
	offered fifo.Queue[M] // sent on ch, and not yet seen to be taken
	queued  fifo.Queue[M]
	closed  bool
}

// taken calls f for each message that the reader took since the last call.
func (t *tray[M]) taken(f func(*Delivery)) {
	for range t.offered.Len() - len(t.ch) {
		f(t.offered.Pop().delivery())
	}
}

// offer moves at most n queued messages onto the channel.
func (t *tray[M]) offer(n int) {
	for ; n > 0 && t.queued.Len() > 0; n-- {
		select {
		case t.ch <- t.queued.Front():
			t.offered.Push(t.queued.Pop())
		default:
			return
		}
	}
}

// oldest returns the first unread delivery, or nil.
func (t *tray[M]) oldest() *Delivery {
	switch {
	case t.offered.Len() > 0:
		return t.offered.Front().delivery()
	case t.queued.Len() > 0:
		return t.queued.Front().delivery()
	default:
		return nil
	}
}

// withdraw empties the tray and returns what was unread, in order. The reader may
// be taking messages meanwhile; those go to taken.
func (t *tray[M]) withdraw(taken func(*Delivery)) []M {
	for more := true; more; {
		select {
		case m, open := <-t.ch:
			if more = open; open {
				m.delivery().withdrawn = true
			}
		default:
			more = false
		}
	}
	var unread []M
	for t.offered.Len() > 0 {
		m := t.offered.Pop()
		if d := m.delivery(); d.withdrawn {
			d.withdrawn = false
			unread = append(unread, m)
		} else {
			taken(d)
		}
	}
	for t.queued.Len() > 0 {
		unread = append(unread, t.queued.Pop())
	}
	return unread
}

func (t *tray[M]) close() {
	if !t.closed {
		t.closed = true
		close(t.ch)
	}
}
