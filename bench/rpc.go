package main

import (
	"errors"
	"fmt"

	"github.com/chanmq/chanmq/bench/internal/peer"
	"github.com/chanmq/chanmq/bench/internal/trial"
	"github.com/chanmq/chanmq/bind"
)

var rpcTable = &table{
	section: "rpc", title: "Request-reply", rounds: 3, share: 0.5, matches: rpcMatches,
	about: "A responder on a second connection decodes an order and sends it back. A `Gather` counts once, and collects " +
		"three replies. Peers use `encoding/json`, and a ratio is to the peer with as many goroutines, or with 64 for `Futures`.",
	columns: []column{brokerColumn, contenderColumn, rateColumn, cpuColumn, allocsColumn, ratioColumn, targetColumn},
}

const (
	callers  = peer.Senders
	surveyed = 3

	roleLonePeer role = "peer with one goroutine"
)

func rpcMatches(_ *config, s *system) []match {
	all := []contender{
		{name: "Futures", versus: rolePeer, run: futures},
		{name: "Call, 1 goroutine", versus: roleLonePeer, run: calls(1)},
		{name: "Call, 64 goroutines", versus: rolePeer, run: calls(callers)},
	}
	if s != httpSQS { // which has no topics
		all = append(all, contender{name: "Gather, 64 goroutines", run: gathers})
	}
	add := func(name string, rpc peer.RPC) {
		all = append(all,
			contender{name: name + ", 1 goroutine", role: roleLonePeer, run: peerCalls(rpc, 1)},
			contender{name: name + ", 64 goroutines", role: rolePeer, run: peerCalls(rpc, callers)})
	}
	switch s {
	case coreNATS:
		all[0].target = 2.5
		add("nats.go Request", peer.NATSRequest)
	case rabbitMQ:
		add("plain AMQP RPC", peer.AMQPCall)
	}
	return []match{{name: "rpc", contenders: all}}
}

// answered checks that a reply is the echo of its own request.
func answered(t *trial.T, request, reply Order, err error) {
	t.Must(err)
	seq, intact := orders.inspect(reply)
	t.Arrive(seq, intact && reply.ID == request.ID)
}

func requester(t *trial.T, p bind.Procedure[Order, Order], responders int) *bind.Requester[Order, Order] {
	for range responders {
		r, err := bind.Serve(t.Context(), connect(t), p)
		t.Must(err)
		t.Go(func() {
			for request := range r.C {
				request.Reply(request.Value)
			}
			t.Must(r.Err())
		})
	}
	r, err := bind.Client(t.Context(), connect(t), p)
	t.Must(err)
	return r
}

func ask(t *trial.T, goroutines int, put func(Order)) {
	timePump(t, orders, goroutines, outlet[Order]{put: put})
}

func futures(t *trial.T) {
	r := requester(t, bind.Service[Order, Order](t.Name()), 1)
	ctx := t.Context()
	go func() { // ends when the connection closes
		for call := range r.Futures {
			reply, err := call.Wait(ctx)
			answered(t, call.Request, reply, err)
		}
	}()
	ask(t, 1, func(v Order) { r.C <- v })
}

func calls(goroutines int) func(*trial.T) {
	return func(t *trial.T) {
		r := requester(t, bind.Service[Order, Order](t.Name()), 1)
		ask(t, goroutines, func(v Order) {
			reply, err := r.Call(t.Context(), v)
			answered(t, v, reply, err)
		})
	}
}

func gathers(t *trial.T) {
	r := requester(t, bind.Survey[Order, Order](t.Name()), surveyed)
	ask(t, callers, func(v Order) {
		good := 0
		for future := range r.Gather(t.Context(), v, bind.WithCount(surveyed)) {
			reply, err := future.Wait(t.Context())
			t.Must(err)
			if _, intact := orders.inspect(reply); intact && reply.ID == v.ID {
				good++
			}
		}
		if good != surveyed {
			t.Must(fmt.Errorf("%d good replies of %d", good, surveyed))
		}
		orders.arrive(t, v)
	})
}

func peerCalls(rpc peer.RPC, goroutines int) func(*trial.T) {
	e := stdJSON[Order]()
	return func(t *trial.T) {
		call := rpc(t, t.Name(), func(request []byte) []byte {
			v, decodeErr := e.Decode(request)
			reply, err := e.Encode(v)
			t.Fail(errors.Join(decodeErr, err))
			return reply
		})
		ask(t, goroutines, func(v Order) {
			body, err := e.Encode(v)
			t.Must(err)
			body, err = call(body)
			t.Must(err)
			reply, err := e.Decode(body)
			answered(t, v, reply, err)
		})
	}
}
