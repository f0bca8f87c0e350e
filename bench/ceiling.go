package main

import (
	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

var ceilingTable = &table{
	section: "ceiling", title: "Ceilings", rounds: 7, share: 0.3, matches: ceilingMatches,
	about: "What the design alone costs. `Sender.C` has to be unbuffered, so the hand-tuned client is put behind such a channel and " +
		"does nothing else differently. On JetStream it asks for no confirmations, which no way of confirming could beat. " +
		"A ratio is to the last row of its case.",
	columns: []column{brokerColumn, caseColumn, contenderColumn, rateColumn, ratioColumn},
}

func ceilingMatches(_ *config, s *system) []match {
	switch s {
	case memory, coreNATS:
		return []match{
			channelCeiling("the job", s, orders, 1),
			channelCeiling("raw codec", s, blobs, 1),
			channelCeiling("16 B, a number", s, ticks, 1),
			channelCeiling("100 bindings", s, orders, 100),
		}
	case jetStream:
		best := rivalry[s].rivals[0]
		return []match{{name: "the job", contenders: []contender{
			{name: "chanmq", versus: rolePeer, run: ourJob(s)},
			{name: "by hand, with no confirmations", versus: rolePeer, run: live(orders, byHand[Order]{dial: hand.JetStreamUnconfirmed}.open)},
			{name: best.label(), role: rolePeer, run: best.run(stdJSON[Order]())},
		}}}
	}
	return nil
}

func channelCeiling[T any](name string, s *system, values shape[T], queues int) match {
	direct := byHand[T]{dial: s.dial, queues: queues}.open
	return match{name: name, size: values.size, many: queues > 1}.beside(spread(queues, values, direct),
		contender{name: "chanmq", run: spread(queues, values, ours[T]{system: s}.open)},
		contender{name: "by hand, behind an unbuffered channel", run: spread(queues, values, behindChannel(direct))})
}

// behindChannel has a goroutine for each queue do the sending. It suits a client
// that writes without a push.
func behindChannel[T any](open opener[T]) opener[T] {
	return func(t *trial.T, s shape[T]) ends[T] {
		e := open(t, s)
		direct := e.send
		e.send = func(queue string) outlet[T] {
			o, values, sent := direct(queue), make(chan T), make(chan struct{})
			go func() {
				defer close(sent)
				for v := range values {
					o.put(v)
				}
			}()
			return outlet[T]{put: func(v T) { values <- v }, flush: func() {
				close(values)
				<-sent
				o.flush()
			}}
		}
		return e
	}
}
