// Package chanmqtest gives a test a real broker, ways to break it, and a leak check.
//
// One call starts a broker on loopback, with data and ports of its own, and removes it when the test ends:
//
//	func TestOrders(t *testing.T) {
//		chanmqtest.CheckLeaks(t)
//		broker := chanmqtest.JetStream(t)
//		conn, err := chanmq.Open(t.Context(), broker.URL())
//		...
//		broker.Restart()
//	}
//
// [Memory], [NATS], [JetStream], [NSQ] and [HTTPSQS] run inside the test process and need nothing installed. [RabbitMQ]
// runs an installed rabbitmq-server as a private node. The test imports the adapter for the broker's URL, as a program
// would. To test a handler with no broker at all, give it a message from [NewMsg].
package chanmqtest
