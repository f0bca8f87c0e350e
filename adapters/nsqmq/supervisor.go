package nsqmq

import (
	"slices"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/slots"
)

// tick is how often a subscription that holds anything looks at its state.
const tick = 200 * time.Millisecond

// watch sets the timer for whatever f may need next.
func (s *subscription) watch(f *feed, now time.Time) {
	if s.nextTick.IsZero() {
		s.tickAfter(now)
	}
	switch {
	case f.buffering():
		s.wakeAt(f.pace.since.Add(f.pace.quiet()))
	case s.stored && f.lingering():
		s.wakeAt(f.lastArrival.Add(minQuiet))
	}
}

// buffering reports whether nsqd may be holding messages for f in its buffer.
func (f *feed) buffering() bool { return f.pace.credit > 1 && f.open > 1 }

func (s *subscription) tickAfter(now time.Time) {
	s.nextTick = now.Add(tick)
	s.wakeAt(s.nextTick)
}

func (s *subscription) wakeAt(t time.Time) {
	if s.alarm.IsZero() || t.Before(s.alarm) {
		s.alarm = t
		s.timer.Reset(time.Until(t))
	}
}

// supervise follows the nodes that join, and serves the timer, until Close.
func (s *subscription) supervise(known []*node, changed <-chan struct{}) {
	defer close(s.supervised)
	for {
		select {
		case <-changed:
			var nodes []*node
			nodes, changed = s.conn.snapshot()
			for _, n := range nodes {
				if !slices.Contains(known, n) {
					s.join(n, nil)
				}
			}
			known = nodes
		case <-s.timer.C:
			ticked := s.tend(time.Now())
			s.sync()
			if ticked {
				s.reportDrops()
			}
		case <-s.closed:
			return
		}
	}
}

// tend does what has fallen due, and reports whether that included a tick.
func (s *subscription) tend(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm = time.Time{}
	ticked := !s.nextTick.IsZero() && !now.Before(s.nextTick)
	if ticked {
		s.nextTick = time.Time{}
		s.review(now)
	}
	if !s.nextTick.IsZero() {
		s.wakeAt(s.nextTick)
	}
	for _, f := range s.feeds {
		if f.buffering() && now.Sub(f.pace.since) >= f.pace.quiet() {
			f.pace.lapse(now)
		} else if f.buffering() || f.lingering() {
			s.watch(f, now)
		}
	}
	return ticked
}

// review is the work of a tick. It asks for another unless all is at rest.
func (s *subscription) review(now time.Time) {
	moved := s.moved
	s.moved = false
	s.stalled = !moved && s.held.Len() >= s.window
	if s.stored && s.stalled && s.yielding {
		s.requeueWaiting()
	}
	waiting := s.stored && s.queue.len() > 0
	if waiting && !now.Before(s.nextTouch) {
		s.nextTouch = now.Add(s.conn.MsgTimeout / 4)
		for _, a := range s.queue.items.All() {
			a.feed.settle(&a.id, adapters.Extend)
		}
	}
	if moved || waiting {
		s.tickAfter(now)
	} else if s.queue.len() == 0 && s.held.Len() == 0 {
		s.shed()
	}
}

// shed frees what a burst left behind.
func (s *subscription) shed() {
	s.queue, s.held = queue{}, slots.Table[ticket]{}
	for _, f := range s.feeds {
		if len(f.out) == 0 && f.writing.TryLock() {
			f.out, f.sent = nil, nil
			f.writing.Unlock()
		}
	}
}

// requeueWaiting hands back what has not been received.
func (s *subscription) requeueWaiting() {
	for s.queue.len() > 0 {
		a := s.queue.pop()
		a.feed.settle(&a.id, adapters.Release)
	}
}
