// Package chanmq turns a broker's queues and subjects into typed Go channels.
//
// This package opens and closes connections. Package
// [github.com/chanmq/chanmq/bind] makes the channels:
//
//	var Orders = bind.Queue[Order]("orders")
//
//	conn, err := chanmq.Open(ctx, "amqp://localhost")
//	defer conn.Close()
//	orders, err := bind.Recv(ctx, conn, Orders)
//	for m := range orders.C {
//		if err := charge(m.Context(), m.Value); err != nil {
//			m.Retry(err)
//			continue
//		}
//		m.Ack()
//	}
//
// # Delivery
//
// A stored message stays at the broker until it is settled, and a value that a
// sender took is confirmed or handed back. Outages are ridden out by sending and
// delivering again, so a message may arrive twice: make handlers idempotent.
//
// # Who closes what
//
// The sending side closes. chanmq closes Receiver.C, Responder.C and
// Requester.Futures, with Err already set. You may close Sender.C and
// Requester.C, which drains that binding. chanmq never closes a channel that it
// was given, and closing a [Conn] frees every binding on it.
//
// # Contexts
//
// When the context given to Recv, RecvChan or Serve ends, intake stops; messages
// that the program holds can still be settled. Every other context bounds only
// its call, so senders keep working while work in hand finishes.
//
// # Shutting down
//
// Cancel the receivers' context, then call [Drain] with a fresh one that has a
// deadline. [Conn.Close] is for when nothing is left to wait for.
//
// # Seeing what happens
//
// Every failure and drop is counted in [Conn.Stats], logged through log/slog and
// offered on [Conn.Events]. [WithHooks] adds tracing, metrics and alerts.
package chanmq
