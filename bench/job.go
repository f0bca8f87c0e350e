package main

import (
	"fmt"
	"math"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/peer"
	"github.com/chanmq/chanmq/bench/internal/trial"
	"github.com/chanmq/chanmq/codec"
)

var jobTable = &table{
	section: "job", title: "The job", rounds: 5, share: 1, matches: jobMatches,
	about: "One goroutine sends orders of 256 bytes of JSON on `Sender.C`, and one `range` loop on a second connection " +
		"checks and acks them, with chanmq's defaults. Peers use `encoding/json`. No sender gets more than 10,000 values " +
		"ahead. Timing starts after a short warm-up. CPU and allocations are the client's, both ends together.",
	columns: []column{
		brokerColumn, contenderColumn, rateColumn, cpuColumn, allocsColumn,
		figure("Ratio to the best peer", func(r row) float64 { return r.ratioTo(rolePeer) }, multiple),
		text(targetColumn.title, func(r row) string {
			ratio := r.ratioTo(r.versus)
			if r.versus == rolePeer || math.IsNaN(ratio) {
				return targetColumn.cell(r)
			}
			return verdict(fmt.Sprintf("%g× %s", r.target, r.versus), ratio, ratio >= r.target) + ", at " + multiple(ratio)
		}),
	},
}

// A rival is a peer library, set up for the job with some encoding.
type rival struct {
	name    string
	senders int
	run     func(peer.Encoding[Order]) func(*trial.T)
}

func (r rival) label() string {
	if r.senders > 1 {
		return fmt.Sprintf("%s, %d senders", r.name, r.senders)
	}
	return r.name
}

func streaming(name string, senders int, stream peer.Stream) rival {
	return rival{name, senders, func(e peer.Encoding[Order]) func(*trial.T) { return live(orders, viaPeer(stream, senders, e)) }}
}

func encodedConn(e peer.Encoding[Order]) func(*trial.T) {
	return func(t *trial.T) {
		out := peer.EncodedConn(t, t.Name(), e, func(v Order) { orders.arrive(t, v) })
		timePump(t, orders, 1, outlet[Order]{put: func(v Order) { out <- v }})
	}
}

// rivalry gives each broker's peers, the one with the lowest latency first, and
// the ratio that chanmq must reach.
var rivalry = map[*system]struct {
	rivals []rival
	target float64
}{
	memory:    {[]rival{streaming("Watermill GoChannel", 1, peer.WatermillMemory)}, 7},
	coreNATS:  {[]rival{{"nats.go EncodedConn", 1, encodedConn}}, 2},
	jetStream: {[]rival{streaming("Watermill", peer.Senders, peer.WatermillJetStream)}, 4},
	nsq:       {[]rival{streaming("go-nsq", peer.Senders, peer.GoNSQ)}, 2},
	rabbitMQ: {[]rival{
		streaming("Watermill", peer.Senders, peer.WatermillRabbitMQ), streaming("Go CDK", peer.Senders, peer.GoCDK),
	}, 2.5},
	httpSQS: {[]rival{streaming("net/http put and get loops", 1, peer.HTTPLoop)}, 2},
}

func ourJob(s *system) func(*trial.T)  { return live(orders, ours[Order]{system: s}.open) }
func handJob(s *system) func(*trial.T) { return live(orders, byHand[Order]{dial: s.dial}.open) }

func jobMatches(_ *config, s *system) []match {
	all := []contender{{name: "chanmq", versus: rolePeer, target: rivalry[s].target, run: ourJob(s)}}
	for _, r := range rivalry[s].rivals {
		all = append(all,
			contender{name: r.label(), role: rolePeer, run: r.run(stdJSON[Order]())},
			contender{name: r.label() + ", our codec", role: rolePeerCodec, run: r.run(through(codec.JSON[Order](), orders.size))})
	}
	if s == nsq { // go-nsq batches if asked to, so that is what to beat
		const batching = "MultiPublish and Consumer"
		all[0].versus = batching
		all = append(all, contender{name: "go-nsq " + batching + ", go-json", role: batching,
			run: live(orders, byHand[Order]{dial: hand.NSQConsumer}.open)})
	}
	return []match{{name: "job", contenders: append(all, contender{name: "tuned by hand", role: roleHand, run: handJob(s)})}}
}
