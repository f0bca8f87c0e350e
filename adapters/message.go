package adapters

import "time"

// A Message is what crosses the adapter, going out or coming in.
type Message struct {
	// Name is the concrete queue or subject. It is always set.
	Name string

	// ID is carried whenever it is set. For a message that came with none, an
	// adapter may give the broker's own, if that is unique and stays the same
	// on redelivery.
	ID string

	// ContentType is advice for plain clients, sent only where it costs nothing.
	ContentType string

	// ReplyTo is, going out, the name of the client's Inbox. Coming in, it is
	// whatever a reply needs as its Name, or empty if none is wanted.
	ReplyTo string

	// CorrelationID comes back on each reply. Ours are lower-case letters and
	// digits. A request may come in without one if ReplyTo says it all.
	CorrelationID string

	// Header is nil when empty. Any keys and values must arrive as they were
	// sent, so an adapter escapes those that its broker would change or act on,
	// and leaves out of incoming messages what the broker added for itself.
	Header map[string]string

	// Body may be empty and may hold any bytes. Coming in, it is given away, and
	// so is Header.
	Body []byte

	// Delay, going out, asks the broker to hold the message back. Its due time
	// is in Header as well, and a message that comes early is put off again, by
	// Requeue or a copy, so an adapter may hold it for less. It must not be late
	// by more than a second or a tenth, hold up other messages, or be lost in a
	// clean restart, and all delays together use a bounded set of broker objects.
	Delay time.Duration

	// Timeout is how long the caller of a request will still wait, or 0 if that
	// is unknown. Coming in, it is negative if the request has expired.
	Timeout time.Duration

	// Deliveries, coming in, is the broker's count from 1, or 0 if it has none.
	Deliveries int

	// Position, going out, may be set to where the broker stored the message.
	Position uint64

	// Token, coming in, comes back in the message's Outcome.
	Token Token

	// Err, going out, is why the message was refused; a request may be refused
	// with ErrNoResponders. Coming in at an Inbox, it fails the request that has
	// this CorrelationID. Coming in elsewhere, it says that Body could not be
	// unwrapped and is given as it arrived.
	Err error
}

// A Token identifies a delivery to the adapter that made it, which may use
// either field as it likes.
type Token struct {
	Seq uint64
	Ref string
}

// An Outcome is what became of a delivery.
type Outcome struct {
	Token Token
	Op    Op
	Delay time.Duration // of a Requeue
}

// Op is the kind of an Outcome. All but Extend are final.
type Op uint8

// The kinds of Outcome.
const (
	Ack     Op = iota + 1 // remove it
	Release               // hand it back now; where possible in its place, and uncounted
	Requeue               // deliver it again after Delay, and count that; needs Traits.Requeues
	Extend                // renew its lease
)

// The headers of a reply that reports a failure. An adapter whose broker has a
// convention for these translates them in both directions.
const (
	HeaderError     = "Chanmq-Error"
	HeaderErrorCode = "Chanmq-Error-Code"
)

// HeaderNotBefore holds the due time of a delayed message, in RFC 3339 form.
const HeaderNotBefore = "Chanmq-Not-Before"

// HeaderAttempt holds, in decimal, which attempt a copy's first delivery is.
const HeaderAttempt = "Chanmq-Attempt"
