// Package adapters defines what a broker implements to carry chanmq's channels.
//
// An adapter translates. It moves bytes in batches and classifies errors, and
// it never reconnects, resends or chooses a delay: those are written once,
// above it. An error for which [Permanent] is false is taken to be an outage.
//
// Every method that takes a context should return soon after it ends. One that
// is stuck inside a client library must return once [Conn.Close] has cut the
// sockets, which happens shortly afterwards. A context bounds its call only,
// never the thing that the call returns.
//
// Package adaptertest checks an adapter against every promise.
package adapters

import (
	"context"
	"time"
)

// A Broker is an adapter's configuration.
type Broker interface {
	// Connector validates the configuration, without I/O. It is called once
	// for each chanmq.Conn.
	Connector() (Connector, error)
}

// A Connector dials one broker or cluster. It may remember what it learns,
// such as a cluster's members, and is safe for concurrent use.
type Connector interface {
	// Info describes the broker for logs and telemetry.
	Info() Info

	// Check says how the broker treats an address, without I/O. It refuses a
	// bad name, derived ones too, with ErrInvalidName and a missing feature
	// with errors.ErrUnsupported, naming the cause and the way out.
	Check(Address) (Traits, error)

	// Dial connects and authenticates. The connection calls notify, which
	// never blocks, from any goroutine until its Close returns.
	Dial(ctx context.Context, notify func(Notice)) (Conn, error)
}

// A Conn is one session with a broker, shared by many bindings. It is safe for
// concurrent use. A failure of one Publisher or Subscription should leave the
// others working.
type Conn interface {
	// Publisher declares what sending to the address needs, unless it exists.
	// With a Group, what is published reaches that group alone.
	Publisher(context.Context, Address) (Publisher, error)

	// Subscribe declares the address, unless it exists. Whatever is sent after
	// it returns reaches the subscription, or another that shares the address.
	Subscribe(context.Context, Address) (Subscription, error)

	// Browse starts a walk over what a Queue holds now. A queue that does not
	// exist is empty.
	Browse(context.Context, Address) (Browser, error)

	// Ping makes a round trip to the broker.
	Ping(context.Context) error

	// Watch blocks until the session is lost, a silent link included, or the
	// context ends, and returns the cause.
	Watch(context.Context) error

	// Close ends the session, and cuts its sockets, those of its publishers,
	// subscriptions and browsers too, once the context ends. It is called once,
	// maybe while other calls are under way and before those are closed. When
	// all are closed, no goroutine of the adapter or its client remains.
	Close(context.Context) error
}

// A Publisher writes messages to one address.
type Publisher interface {
	// Publish writes a batch in order. It is never called concurrently, but the
	// next call may start before wait is called. The waits are called in order,
	// on one goroutine; after a failure the later ones may not be called at all.
	// A nil wait means that the outcome is known already.
	//
	// Publish or wait sets Err on each message that was refused: a permanent
	// error hands that message back to the program, and any other, such as
	// ErrFull, has it sent again later through a new Publisher. The rest are
	// confirmed if wait returns nil.
	//
	// If wait fails, the whole batch is in doubt and is sent again through a
	// new Publisher; after a permanent error, singly, to find the culprit.
	//
	// The batch is lent until wait returns, or else until Close does. Only Err
	// and Position may be written.
	Publish(ctx context.Context, batch []Message) (wait func(context.Context) error)

	// Close frees the publisher. No Publish or wait is under way.
	Close(context.Context) error
}

// A Subscription receives from one address. Receive is called on one goroutine
// and the other methods on another. An error from any of them ends the
// subscription: it is closed and, unless the error is permanent, made again.
type Subscription interface {
	// Receive waits for one message, adds those that are ready, and returns how
	// many it put in buf, whose elements are zero on entry. It returns messages
	// or an error, not both, and must return when the context ends.
	Receive(ctx context.Context, buf []Message) (int, error)

	// SetWindow sets the most deliveries that may be unsettled. The window
	// starts at 0, which pauses delivery. It is a ceiling: an adapter may run
	// below it as long as a reader with room is never left waiting. Without
	// Traits.Acks it is not called.
	SetWindow(ctx context.Context, n int) error

	// Stop ends intake for good. Receive returns what was on its way, and then
	// io.EOF. Deliveries can still be settled.
	Stop(context.Context) error

	// Settle writes outcomes in order and does not wait for the broker. It may
	// keep acks a moment to merge them, until Close at the latest. Each token is
	// from this subscription and gets one final outcome at most. Without
	// Traits.Acks it is not called.
	Settle(context.Context, []Outcome) error

	// Lease is how long a delivery stays ours without an Extend, or 0 if none
	// is needed.
	Lease() time.Duration

	// Close returns once the broker has read every Settle, and frees the
	// subscription; no Receive is under way. What is unsettled goes back to the
	// broker, at the latest when its lease runs out. A temporary address is
	// removed if the broker can be reached, and a lasting one never is.
	Close(context.Context) error
}

// A Browser walks a queue and leaves it as it was. Its methods are not called
// concurrently, and minutes may pass between calls.
type Browser interface {
	// Next returns each message once, then io.EOF. Messages that arrive after
	// the walk began must not keep it from ending.
	Next(context.Context) (Message, error)

	// Remove deletes any message that Next returned, and waits until the broker
	// has done so. It returns ErrGone if someone else removed it first.
	Remove(context.Context, Token) error

	// Close returns once every message not removed can be browsed again.
	Close(context.Context) error
}

// Info describes a broker. It holds no secret.
type Info struct {
	System string // such as "nats" or "rabbitmq"
	Server string // such as "localhost:4222"
}

// A Notice is something that happened to a connection that is still up.
type Notice struct {
	Kind  NoticeKind
	Name  string // the queue or subject, if there is one
	Count int    // how many messages were dropped
	Err   error  // the cause
}

// NoticeKind says what a Notice reports.
type NoticeKind uint8

// The kinds of Notice.
const (
	Blocked   NoticeKind = iota + 1 // the broker stopped accepting messages
	Unblocked                       // it accepts them again
	Dropped                         // messages were lost to an overflow
	Warning                         // something needs an operator's attention
)
