package main

import (
	"context"
	"errors"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

type order struct {
	ID   int
	Item string
}

type price struct {
	Item  string
	Cents int
}

// An address names a place and its type once, for both ends. It works on any broker that has such places.
var (
	orders    = bind.Queue[order]("tour-orders")
	returns   = bind.Queue[order]("tour-returns")
	shipments = bind.Queue[order]("tour-shipments")
	prices    = bind.Topic[price]("tour.prices.*").Route(func(p price) string { return "tour.prices." + p.Item })
	quotes    = bind.Service[order, price]("tour-quotes")
)

var items = []string{"tea", "rice", "plums"}

// bothEnds binds a receiver and a sender to one address. They would usually be in different programs.
func bothEnds[T any](ctx context.Context, conn *chanmq.Conn, at bind.Address[T]) (*bind.Receiver[T], *bind.Sender[T], error) {
	in, err := bind.Recv(ctx, conn, at)
	if err != nil {
		return nil, nil, err
	}
	out, err := bind.Send(ctx, conn, at)
	return in, out, err
}

func (t *tour) rangeOverAQueue(ctx context.Context) error {
	in, out, err := bothEnds(ctx, t.jetstream, orders)
	if err != nil {
		return err
	}
	for i, item := range items {
		o := order{i + 1, item}
		out.C <- o
		t.say("   JetStream  sent      %+v", o)
	}
	for m := range in.C {
		t.say("   JetStream  received  %+v", m.Value)
		m.Ack()
		if m.Value.ID == len(items) {
			return nil
		}
	}
	return in.Err()
}

func (t *tour) selectOverBrokers(ctx context.Context) error {
	priceIn, priceOut, natsErr := bothEnds(ctx, t.nats, prices)
	returnIn, returnOut, nsqErr := bothEnds(ctx, t.nsq, returns)
	if err := errors.Join(natsErr, nsqErr); err != nil {
		return err
	}
	priceOut.C <- price{"tea", 450}
	returnOut.C <- order{2, "rice"}
	waiting := 2

	var rabbitOrders <-chan *bind.Msg[order] // a nil channel is never ready
	if t.rabbit != nil {
		in, out, err := bothEnds(ctx, t.rabbit, orders)
		if err != nil {
			return err
		}
		out.C <- order{4, "figs"}
		rabbitOrders = in.C
		waiting++
	}

	for range waiting {
		select {
		case m, ok := <-priceIn.C:
			if !ok {
				return errEnded
			}
			t.say("   NATS       received  %+v on %s", m.Value, m.Name)
			m.Ack()
		case m, ok := <-returnIn.C:
			if !ok {
				return errEnded
			}
			t.say("   NSQ        received  %+v", m.Value)
			m.Ack()
		case m, ok := <-rabbitOrders:
			if !ok {
				return errEnded
			}
			t.say("   RabbitMQ   received  %+v", m.Value)
			m.Ack()
		}
	}
	return nil
}

var errEnded = errors.New("a channel closed early")

func (t *tour) rideOutARestart(ctx context.Context) error {
	const total = 1000
	in, out, err := bothEnds(ctx, t.nsq, shipments)
	if err != nil {
		return err
	}
	for id := range total / 2 {
		out.C <- order{id, "tea"}
	}
	if err := errors.Join(out.Flush(ctx), t.nsqd.Stop()); err != nil {
		return err
	}
	t.say("   NSQ        sent %d orders, then stopped nsqd", total/2)
	for id := total / 2; id < total; id++ {
		out.C <- order{id, "tea"} // these wait in a bounded buffer
	}
	if err := t.nsqd.Start(); err != nil {
		return err
	}
	t.say("   NSQ        sent %d more while it was down, then started it", total/2)

	seen := make(map[int]bool) // an outage can repeat a message, but not lose one
	for m := range in.C {
		seen[m.Value.ID] = true
		m.Ack()
		if len(seen) == total {
			t.say("   NSQ        received all %d", len(seen))
			return nil
		}
	}
	return errors.Join(errEnded, in.Err())
}

// quoteService starts a responder that charges by the letter, and returns a client of it.
func quoteService(ctx context.Context, conn *chanmq.Conn, centsPerLetter int) (*bind.Requester[order, price], error) {
	requests, err := bind.Serve(ctx, conn, quotes)
	if err != nil {
		return nil, err
	}
	go func() {
		for r := range requests.C {
			r.Reply(price{r.Value.Item, centsPerLetter * len(r.Value.Item)})
		}
	}()
	return bind.Client(ctx, conn, quotes, bind.WithReplyOrder())
}

func (t *tour) selectOverFutures(ctx context.Context) error {
	overNATS, natsErr := quoteService(ctx, t.nats, 100)
	overNSQ, nsqErr := quoteService(ctx, t.nsq, 90)
	if err := errors.Join(natsErr, nsqErr); err != nil {
		return err
	}
	for i, item := range items {
		overNATS.C <- order{i + 1, item}
		overNSQ.C <- order{i + 1, item}
	}
	for range 2 * len(items) {
		var call *bind.Call[order, price]
		var broker string
		select {
		case call = <-overNATS.Futures:
			broker = "NATS"
		case call = <-overNSQ.Futures:
			broker = "NSQ"
		}
		if call == nil {
			return errEnded
		}
		quote, err := call.Wait(ctx)
		if err != nil {
			return err
		}
		t.say("   %-9s  answered  %+v with %+v", broker, call.Request, quote)
	}
	return nil
}
