package adapters

import (
	"fmt"
	"time"
)

// Kind says how an address shares out its messages.
type Kind uint8

// The kinds of Address.
const (
	// Queue stores each message until one receiver settles it.
	Queue Kind = iota + 1
	// Topic gives a copy to each group, and to each receiver that has none. Its
	// name is tokens between dots, and may hold the wildcards * and >.
	Topic
	// Service gives each request to one responder.
	Service
	// Survey gives each request to every responder.
	Survey
	// Inbox receives one client's replies, on the Conn that publishes its
	// requests. It goes away with its subscriber. A Publisher to Inbox has no
	// Name: each reply's Name is the ReplyTo that its request came with, and a
	// reply that has nowhere to go counts as confirmed.
	Inbox
)

// String returns the kind in lower case.
func (k Kind) String() string {
	if k < Queue || k > Inbox {
		return "address"
	}
	return [...]string{"queue", "topic", "service", "survey", "inbox"}[k-1]
}

// An Address is a place at a broker.
type Address struct {
	Kind Kind

	// Name is the user's text, except that the name of an Inbox is made of 24
	// lower-case letters and digits, and is new for each Subscribe.
	Name string

	// Group names a lasting copy of a Topic that its members share.
	Group string

	// Subscriber is set when subscribing to a Survey, or to a Topic with no
	// Group. It is made like the name of an Inbox, and stays the same when one
	// binding subscribes again. What it names goes away with the subscriber.
	Subscriber string
}

// String describes the address as errors and logs do: queue "orders".
func (a Address) String() string {
	if a.Group != "" {
		return fmt.Sprintf("%s %q group %q", a.Kind, a.Name, a.Group)
	}
	return fmt.Sprintf("%s %q", a.Kind, a.Name)
}

// Traits say what a broker does for one address.
type Traits struct {
	// Acks: deliveries are settled, and flow within a window. Otherwise they
	// just arrive, and the adapter bounds its buffer and reports what it drops.
	Acks bool

	// Stored: a delivery that is released, or unsettled when its subscriber
	// goes, is delivered again. It implies Acks. If it is false, what was
	// received is the only copy, and retries wait in the process.
	Stored bool

	// Requeues: the Requeue outcome is supported for any delay, which survives a
	// restart of the broker and holds up no other message. If it is false, a
	// stored message is retried by publishing a copy with a Delay.
	Requeues bool

	// Delays: messages may have a Delay.
	Delays bool

	// IDs: the broker has a place for an ID, so every message is given one.
	// Otherwise a message has one only if the program set it.
	IDs bool

	// Dedupes: the broker discards a message whose ID it has seen lately, so
	// copies travel under new IDs.
	Dedupes bool

	// MaxWindow is the largest window, or 0 if there is no limit.
	MaxWindow int

	// SendWindow is how many messages a sender keeps unconfirmed unless the
	// program says otherwise, or 0 for the usual number.
	SendWindow int

	// MaxHold is how long after delivery the broker takes a message back
	// whatever we do, or 0 if it never does.
	MaxHold time.Duration
}
