// Package httpsqs connects chanmq to HTTPSQS 1.7, and has a plain [Client] for
// its commands. Importing it registers the scheme httpsqs:
//
//	conn, err := chanmq.Open(ctx, "httpsqs://:password@localhost:1218")
//
// Queues, retries, delays, the failure queue and services work; topics, groups
// and surveys do not.
//
// HTTPSQS has no acks: get removes the oldest message for good. So a receiver
// reads ahead with view, and sends get only for what was acked. It loses nothing
// when it is killed, but a queue has room for just one such receiver.
// [Config.Shared] makes the opposite trade.
package httpsqs
