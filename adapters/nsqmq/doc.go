// Package nsqmq carries chanmq's channels over NSQ. Importing it registers two
// URL schemes:
//
//	nsq://a:4150,b:4150         these nsqds
//	nsqlookupd://a:4161,b:4161  every nsqd that these nsqlookupds know
//
// [Config] lists the settings, each with its name in a URL.
//
// A receiver reads from every nsqd. A sender writes to one, and moves to
// another when that one fails. Only nsqd's TCP port is used.
//
// A queue is a topic and one channel, a group is a channel, and a topic with no
// group is read through an ephemeral channel. The body on the wire is the
// codec's bytes, so plain clients can be on either end; only a message that has
// metadata or an empty body travels in an envelope.
package nsqmq
