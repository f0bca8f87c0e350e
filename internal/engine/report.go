package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// EventKind says what an Event reports. Package chanmq documents the kinds.
type EventKind string

// The kinds of Event.
const (
	Connected    EventKind = "connected"
	Disconnected EventKind = "disconnected"
	Interrupted  EventKind = "interrupted"
	Resumed      EventKind = "resumed"
	Blocked      EventKind = "blocked"
	Unblocked    EventKind = "unblocked"
	Gap          EventKind = "gap"
	Dropped      EventKind = "dropped"
	Unsent       EventKind = "unsent"
	Unanswered   EventKind = "unanswered"
	Retried      EventKind = "retried"
	Failed       EventKind = "failed"
	Warning      EventKind = "warning"
	Ended        EventKind = "ended"
)

// An Event is what chanmq.Event is made from.
type Event struct {
	Kind            EventKind
	Time            time.Time
	Name, Group, ID string
	Count, Attempts int
	Err             error
	Body            []byte
	Routine         bool // not worth a line in the log
}

// Stats converts to chanmq.Stats.
type Stats struct {
	Sent, Unsent, Unanswered, Received, Acked, Retried, Failed, Dropped, Disconnects, MissedEvents uint64
	Connections, Bindings                                                                          int
}

const (
	logBacklog = 4096

	// logPatience is how long closing waits for a log handler that is stuck.
	logPatience = time.Second
)

// A reporter counts, logs and offers events. Logging has a goroutine of its own,
// for as long as there is a backlog, since a handler may block.
type reporter struct {
	logger *slog.Logger
	hook   func(Event)

	sent, unsent, unanswered, received, acked, retried, failed, dropped, disconnects, missed atomic.Uint64

	mu        sync.Mutex
	listeners map[*listener]struct{}
	backlog   []Event
	unlogged  int
	logging   chan struct{} // closed when the backlog is written; nil if there is none
	closed    bool
}

type listener struct {
	offer  func(Event) bool
	end    func()
	detach func() bool
}

func newReporter(logger *slog.Logger, hook func(Event)) *reporter {
	return &reporter{logger: logger, hook: hook, listeners: map[*listener]struct{}{}}
}

func (r *reporter) emit(e Event) {
	e.Time = time.Now()
	if counter := r.counter(e.Kind); counter != nil {
		counter.Add(uint64(max(e.Count, 1)))
	}
	if r.hook != nil {
		r.hook(e)
	}
	logged := r.logger.Enabled(context.Background(), e.level())

	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.listeners {
		if !l.offer(e) {
			r.missed.Add(1)
		}
	}
	switch {
	case !logged:
		return
	case len(r.backlog) == logBacklog:
		r.unlogged++
		return
	}
	e.Body = nil
	r.backlog = append(r.backlog, e)
	if r.logging == nil {
		r.logging = make(chan struct{})
		go r.writeBacklog()
	}
}

func (r *reporter) counter(kind EventKind) *atomic.Uint64 {
	switch kind {
	case Unsent:
		return &r.unsent
	case Unanswered:
		return &r.unanswered
	case Retried:
		return &r.retried
	case Failed:
		return &r.failed
	case Dropped:
		return &r.dropped
	case Disconnected:
		return &r.disconnects
	default:
		return nil
	}
}

func (e *Event) level() slog.Level {
	switch {
	case e.Routine:
		return slog.LevelDebug
	case e.Kind == Connected || e.Kind == Resumed || e.Kind == Unblocked || e.Kind == Retried:
		return slog.LevelInfo
	case e.Kind == Failed || e.Kind == Unsent || e.Kind == Dropped || e.Kind == Ended:
		return slog.LevelError
	default:
		return slog.LevelWarn
	}
}

func (r *reporter) writeBacklog() {
	for spent := []Event(nil); ; {
		r.mu.Lock()
		backlog, unlogged := r.backlog, r.unlogged
		r.backlog, r.unlogged = spent[:0], 0
		if len(backlog) == 0 {
			close(r.logging)
			r.logging, r.backlog = nil, nil
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()
		for i := range backlog {
			r.log(&backlog[i])
		}
		if spent = backlog; unlogged > 0 {
			r.logger.Warn("chanmq: events came too fast to be logged", "count", unlogged)
		}
	}
}

func (r *reporter) log(e *Event) {
	line := slog.NewRecord(e.Time, e.level(), "chanmq: "+string(e.Kind), 0)
	add := func(present bool, attr slog.Attr) {
		if present {
			line.AddAttrs(attr)
		}
	}
	add(e.Name != "", slog.String("name", e.Name))
	add(e.Group != "", slog.String("group", e.Group))
	add(e.ID != "", slog.String("id", e.ID))
	add(e.Count != 0, slog.Int("count", e.Count))
	add(e.Attempts != 0, slog.Int("attempts", e.Attempts))
	add(e.Err != nil, slog.Any("error", e.Err))
	_ = r.logger.Handler().Handle(context.Background(), line) // there is nowhere else to report to
}

func (r *reporter) listen(ctx context.Context, offer func(Event) bool, end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		end()
		return
	}
	l := &listener{offer: offer, end: end}
	r.listeners[l] = struct{}{}
	l.detach = context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.remove(l)
	})
}

func (r *reporter) remove(l *listener) {
	if _, ok := r.listeners[l]; ok {
		delete(r.listeners, l)
		l.detach()
		l.end()
	}
}

func (r *reporter) close() {
	r.mu.Lock()
	r.closed = true
	for l := range r.listeners {
		r.remove(l)
	}
	logging := r.logging
	r.mu.Unlock()
	if logging != nil {
		select {
		case <-logging:
		case <-time.After(logPatience):
		}
	}
}

func (r *reporter) stats() Stats {
	return Stats{
		Sent: r.sent.Load(), Unsent: r.unsent.Load(), Unanswered: r.unanswered.Load(),
		Received: r.received.Load(), Acked: r.acked.Load(), Retried: r.retried.Load(), Failed: r.failed.Load(), Dropped: r.dropped.Load(),
		Disconnects: r.disconnects.Load(), MissedEvents: r.missed.Load(),
	}
}
