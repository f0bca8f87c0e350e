package bind

import (
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/codec"
	"github.com/chanmq/chanmq/internal/record"
	"github.com/chanmq/chanmq/internal/subject"
)

// An Address is a place at a broker where values of type T travel. It is a plain
// value: its methods return changed copies, and mistakes show when it is bound.
type Address[T any] struct {
	place   adapters.Address
	codec   codec.Codec[T]
	route   func(T) string
	failure string
	mistake error
}

// Queue returns an address that stores each message until one receiver settles it.
func Queue[T any](name string) Address[T] {
	return Address[T]{place: adapters.Address{Kind: adapters.Queue, Name: name}}
}

// Topic returns an address that gives a copy of each message to every group, and
// to every receiver that has none and is bound at the time.
//
// The name is tokens between dots. As in NATS, * stands for any one token, and a
// final > for one or more.
func Topic[T any](name string) Address[T] {
	return Address[T]{place: adapters.Address{Kind: adapters.Topic, Name: name}}
}

// Group names a lasting copy of a topic, whose messages its members share. The
// copy begins when its first receiver is bound. Sending ignores the group.
func (a Address[T]) Group(name string) Address[T] {
	switch {
	case a.place.Kind != adapters.Topic:
		a.mistake = senseless("a queue has no groups, since its receivers already share it; use Topic(name).Group(group)")
	case name == "":
		a.mistake = badName("the group's name is empty")
	default:
		a.place.Group = name
	}
	return a
}

// Codec sets how values become bytes. The default is [codec.Raw] for []byte and
// string, and [codec.JSON] for everything else.
func (a Address[T]) Codec(c codec.Codec[T]) Address[T] {
	if a.codec = c; c == nil {
		a.mistake = senseless("the codec is nil")
	}
	return a
}

// Route gives the concrete name of each value sent to a topic with wildcards. A
// name that does not match the topic makes that value unsent.
func (a Address[T]) Route(name func(T) string) Address[T] {
	if a.route = name; !a.wild() {
		a.mistake = senseless("Route needs a topic with wildcards, such as Topic(\"prices.*\")")
	}
	return a
}

// FailureQueue names the queue for messages that fail for good. The default is
// failure.NAME, or failure.NAME.GROUP, with _ for * and __ for >.
func (a Address[T]) FailureQueue(name string) Address[T] {
	switch a.failure = name; name {
	case "":
		a.mistake = badName("the failure queue's name is empty")
	case a.place.Name:
		a.mistake = senseless("an address cannot be its own failure queue")
	}
	return a
}

// String describes the address, as errors do.
func (a Address[T]) String() string { return a.place.String() }

func (a Address[T]) wild() bool { return a.place.Kind == adapters.Topic && subject.Wild(a.place.Name) }

func (a Address[T]) failureQueue() adapters.Address {
	name := a.failure
	if name == "" {
		name = record.FailureQueue(a.place)
	}
	return adapters.Address{Kind: adapters.Queue, Name: name}
}

// A Procedure is a place at a broker where a Req is answered with a Resp. Like an
// [Address], it is a plain value.
type Procedure[Req, Resp any] struct {
	place     adapters.Address
	requests  codec.Codec[Req]
	responses codec.Codec[Resp]
}

// Service returns a procedure whose responders share its requests.
func Service[Req, Resp any](name string) Procedure[Req, Resp] {
	return Procedure[Req, Resp]{place: adapters.Address{Kind: adapters.Service, Name: name}}
}

// Survey returns a procedure whose every responder gets each request. Collect the
// replies with [Requester.Gather].
func Survey[Req, Resp any](name string) Procedure[Req, Resp] {
	return Procedure[Req, Resp]{place: adapters.Address{Kind: adapters.Survey, Name: name}}
}

// Codecs sets how requests and replies become bytes. A nil one keeps the default,
// which is as for [Address.Codec].
func (p Procedure[Req, Resp]) Codecs(requests codec.Codec[Req], responses codec.Codec[Resp]) Procedure[Req, Resp] {
	p.requests, p.responses = requests, responses
	return p
}

// String describes the procedure, as errors do.
func (p Procedure[Req, Resp]) String() string { return p.place.String() }
