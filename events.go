package chanmq

import (
	"context"
	"time"

	"github.com/chanmq/chanmq/internal/engine"
)

// EventKind says what an [Event] reports.
type EventKind string

// The kinds of [Event].
const (
	EventConnected    = EventKind(engine.Connected)    // a connection was made
	EventDisconnected = EventKind(engine.Disconnected) // a connection was lost
	EventInterrupted  = EventKind(engine.Interrupted)  // a binding stopped working, and is trying again
	EventResumed      = EventKind(engine.Resumed)      // it works again
	EventBlocked      = EventKind(engine.Blocked)      // sends wait, for the reason in Err
	EventUnblocked    = EventKind(engine.Unblocked)    // they go on
	EventGap          = EventKind(engine.Gap)          // a receiver for which nothing is stored may have missed messages
	EventDropped      = EventKind(engine.Dropped)      // Count messages were lost, or requests expired
	EventUnsent       = EventKind(engine.Unsent)       // Count values could not be sent
	EventUnanswered   = EventKind(engine.Unanswered)   // a call ended with no reply
	EventRetried      = EventKind(engine.Retried)      // a message failed, and will come again
	EventFailed       = EventKind(engine.Failed)       // a message failed for good, and is in the failure queue if there is one
	EventWarning      = EventKind(engine.Warning)      // something needs attention, such as a forgotten ack
	EventEnded        = EventKind(engine.Ended)        // a binding met an error that cannot heal
)

// An Event is something that happened on a [Conn]. Fields that do not apply are zero.
type Event struct {
	Kind     EventKind
	Time     time.Time
	Name     string // of the queue, subject or service
	Group    string
	ID       string // of the message
	Count    int    // of messages
	Attempts int    // that the message has had
	Err      error  // the cause
	Body     []byte // of a message that failed; shared, so do not change it
}

func newEvent(e engine.Event) Event {
	return Event{
		Kind: EventKind(e.Kind), Time: e.Time, Name: e.Name, Group: e.Group, ID: e.ID,
		Count: e.Count, Attempts: e.Attempts, Err: e.Err, Body: e.Body,
	}
}

// Events returns a new channel of the events from now on, which is closed when
// ctx ends or the Conn is closed. It holds 1,024; those that do not fit are
// counted in [Stats.MissedEvents], so a slow reader holds nothing up.
func (c *Conn) Events(ctx context.Context) <-chan Event {
	events := make(chan Event, 1024)
	(*engine.Conn)(c).Listen(ctx, func(e engine.Event) bool {
		select {
		case events <- newEvent(e):
			return true
		default:
			return false
		}
	}, func() { close(events) })
	return events
}

// Stats counts what a [Conn] has done since it was opened.
type Stats struct {
	Sent         uint64 // values, requests and replies that the broker confirmed
	Unsent       uint64 // those that could not be sent
	Unanswered   uint64 // calls that ended with no reply, cancelled ones aside
	Received     uint64 // deliveries from the broker, prefetched ones and replies too
	Acked        uint64
	Retried      uint64
	Failed       uint64
	Dropped      uint64
	Disconnects  uint64
	MissedEvents uint64 // that did not fit a channel from Events

	Connections int // live now
	Bindings    int // open now
}

// Stats returns the counts so far.
func (c *Conn) Stats() Stats { return Stats((*engine.Conn)(c).Stats()) }
