// Package bind makes typed channels of a broker's queues, topics and services.
//
// Declare an address once, and share it between both ends, so that a wrong type
// does not compile:
//
//	var (
//		Orders = bind.Queue[Order]("orders")          // stored; each message goes to one receiver
//		Prices = bind.Topic[Price]("prices.*")        // each receiver, or group, gets a copy
//		Quotes = bind.Service[Order, Quote]("quotes") // request-reply
//	)
//
// Then bind it to a connection:
//
//	Send, Recv          channels of values, and of messages to settle
//	SendChan, RecvChan  plain channels of your own
//	Client, Serve       requests, futures and replies
//	Failures            what failed for good, to replay or discard
//
// Each of these checks the address, the type and the options, and then waits
// until the broker is ready, through an outage if its context allows. Package
// chanmq says who closes which channel, and what each context governs.
package bind
