// Package rabbitmq carries chanmq's channels over RabbitMQ, 3.10 or later.
//
// Importing it registers the schemes amqp and amqps:
//
//	import _ "github.com/chanmq/chanmq/adapters/rabbitmq"
//
//	conn, err := chanmq.Open(ctx, "amqp://user:password@localhost/vhost")
//
// For what a URL cannot say, give a [Config] to chanmq.OpenBroker.
//
// A queue is a durable queue behind the default exchange. A topic is a routing
// key on an exchange, amq.topic by default, where each group has a durable queue
// and each other receiver an exclusive one. Messages are persistent and
// confirmed. Queues and exchanges that exist are used as they are.
//
// The file docs/rabbitmq.md in the repository has the details.
package rabbitmq
