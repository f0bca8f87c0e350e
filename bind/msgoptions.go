package bind

import (
	"time"

	"github.com/chanmq/chanmq/internal/engine"
)

// A MsgOption adjusts one message or request.
type MsgOption func(*msgOptions)

type msgOptions struct {
	header    Header
	id        string
	name      string
	named     bool
	delay     time.Duration
	gathering engine.Gathering
}

// WithHeader adds a header, which arrives as it was given, whatever text it holds.
// A key has at most 200 bytes and does not begin with "Chanmq-". A message's
// headers have at most 32 KiB in all.
func WithHeader(key, value string) MsgOption {
	return func(o *msgOptions) {
		if o.header == nil {
			o.header = Header{}
		}
		o.header[key] = value
	}
}

// WithID sets the message's ID, of at most 200 bytes. Without it, a message gets a
// unique ID where the broker has a place for one. JetStream stores only the first
// message with a given ID in any two minutes.
func WithID(id string) MsgOption { return func(o *msgOptions) { o.id = id } }

// WithDelay keeps the message from receivers for d. It waits in the broker, as a
// retry does.
func WithDelay(d time.Duration) MsgOption { return func(o *msgOptions) { o.delay = d } }

// WithName sets the message's concrete name under a topic with wildcards, in
// place of [Address.Route].
func WithName(name string) MsgOption {
	return func(o *msgOptions) { o.name, o.named = name, true }
}

// A GatherOption adjusts [Requester.Gather]. Every [MsgOption] is one.
type GatherOption interface{ gather(*msgOptions) }

func (f MsgOption) gather(o *msgOptions) { f(o) }

// WithCount ends a gathering after n replies.
func WithCount(n int) GatherOption {
	return MsgOption(func(o *msgOptions) { o.gathering.Count = n })
}

// WithGap ends a gathering once d has passed since its latest reply.
func WithGap(d time.Duration) GatherOption {
	return MsgOption(func(o *msgOptions) { o.gathering.Gap = d })
}
