package nsqmq

import (
	"time"

	"github.com/chanmq/chanmq/internal/backoff"
)

const (
	// With pauseBytes waiting for Receive, nsqd is told to stop. What it has sent
	// by then is still read, because it drops a link that blocks its writes, but
	// only up to stopBytes.
	pauseBytes = 8 << 20
	stopBytes  = 40 << 20
)

// flow is the state that, with each feed's pace, decides every RDY.
//
// The window is shared by all feeds, but each may always have one message in
// flight, or a busy nsqd would starve the rest. What arrives beyond the window
// waits in the queue, where the subscription keeps its lease.
type flow struct {
	window   int
	moved    bool // the window moved since the last tick
	stalled  bool // it has been full and still for a tick, so no feed has credit
	yielding bool // the reader is handing messages back, so the queue follows

	timer     *time.Timer
	alarm     time.Time // when timer fires, or zero
	nextTick  time.Time // or zero while nothing is held
	nextTouch time.Time // of what is in the queue
}

// progressed notes that the window changed size or gained room.
func (s *subscription) progressed() {
	s.moved, s.stalled = true, false
	if s.nextTick.IsZero() {
		s.tickAfter(time.Now())
	}
	if s.queue.len() > 0 {
		s.news.Raise()
	}
}

// grant returns how many more messages f may bring.
func (s *subscription) grant(f *feed) int {
	if !s.stored {
		return f.pace.credit
	}
	if s.window == 0 || s.stalled || s.queue.bytes > pauseBytes {
		return 0
	}
	room := s.window - s.held.Len() - s.queue.len()
	if room <= 0 {
		return max(1-f.inFlight, 0)
	}
	busy := 1
	for _, other := range s.feeds {
		if other != f && other.pace.credit > 1 {
			busy++
		}
	}
	return min(f.pace.credit, (room+busy-1)/busy)
}

// target returns the RDY that f should have.
func (s *subscription) target(f *feed) int {
	if s.stopped || f.gone {
		return f.ready // after CLS, nsqd ignores RDY
	}
	if s.stored && (s.window == 0 || s.stalled) {
		return 0 // so that no expired lease makes room either
	}
	return min(f.inFlight+s.grant(f), f.terms.MaxReady)
}

// owed reports whether f has something that is worth a write.
func (s *subscription) owed(f *feed) bool {
	target := s.target(f)
	switch {
	case len(f.out) > 0 || target < f.ready:
		return true
	case target == f.ready || f.lingering():
		return false
	}
	return f.open <= (target-f.inFlight)/2
}

// lingering reports whether f has just brought a lone message. That is usually
// settled at once, which gives the credit back with no write of its own.
func (f *feed) lingering() bool {
	return f.pace.credit == 1 && f.inFlight == 1 && f.ready == 1 && time.Since(f.lastArrival) < minQuiet
}

// sync writes what each feed is owed.
func (s *subscription) sync() {
	var few [8]*feed
	due := few[:0]
	s.mu.Lock()
	for _, f := range s.feeds {
		if s.owed(f) {
			due = append(due, f)
		}
	}
	s.mu.Unlock()
	for _, f := range due {
		s.flush(f)
	}
}

// flush writes f's RDY and outcomes in one go. RDY leads, so that the outcomes
// never free more credit than was meant.
func (s *subscription) flush(f *feed) {
	f.writing.Lock()
	defer f.writing.Unlock()
	now := time.Now()
	s.mu.Lock()
	buf := f.sent[:0]
	if target := s.target(f); target != f.ready {
		buf, f.ready = appendReady(buf, target), target
	}
	open := f.ready - f.inFlight
	if f.open <= 1 && open > max(f.open, 0) {
		f.pace.opened(now)
	}
	f.open = open
	buf, f.out = append(buf, f.out...), f.out[:0]
	s.watch(f, now)
	s.mu.Unlock()
	f.writeLocked(buf)
	f.sent = buf
}

func (s *subscription) overfull() bool { return s.stored && !s.drained && s.queue.bytes > stopBytes }

// holdOff leaves f unread while the queue is overfull. Heartbeats cannot be seen
// meanwhile, so it answers them unasked.
func (s *subscription) holdOff(f *feed) {
	answered := time.Now()
	for overfull := true; overfull && backoff.Sleep(s.conn.life, 5*time.Millisecond); {
		if time.Since(answered) > s.conn.Heartbeat/2 {
			f.write(nop)
			answered = time.Now()
		}
		s.mu.Lock()
		overfull = s.overfull()
		s.mu.Unlock()
	}
}
