// Package natsmq carries chanmq's channels over NATS, using nats.go.
//
// Importing it registers two URL schemes:
//
//	nats://localhost:4222       core NATS: topics and request-reply, nothing stored
//	jetstream://localhost:4222  queues and topics in streams; request-reply as on core NATS
//
// A URL may hold user:password@ or token@, several hosts between commas, and
// the query parameters that [Config] lists. For anything more, pass a Config to
// chanmq.OpenBroker. JetStream needs nats-server 2.10 or later.
package natsmq
