package rabbitmq

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/chanmq/chanmq/adapters"
)

// The frames that a ledger writes must settle, at a broker, exactly what was
// marked, and name no tag that is settled already.
func TestLedgerAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l ledger
		var last uint64
		owners := []*consumer{{}, {}}
		open := map[uint64]adapters.Op{} // at the broker, with the outcome that is due
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				last++
				l.add(last, owners[rapid.IntRange(0, 1).Draw(t, "owner")])
				open[last] = 0
			},
			"settle": func(t *rapid.T) {
				for _, tag := range rapid.SliceOf(rapid.Uint64Range(0, last+1)).Draw(t, "tags") {
					op := rapid.SampledFrom([]adapters.Op{adapters.Ack, adapters.Release}).Draw(t, "op")
					if due, ok := open[tag]; ok && due == 0 {
						open[tag] = op
					}
					l.mark(tag, op)
				}
				l.flush(rapid.SampledFrom([]uint64{0, last / 2, everyTag}).Draw(t, "due"), func(tag uint64, multiple bool, op adapters.Op) {
					if _, ok := open[tag]; !ok {
						t.Fatalf("tag %d is unknown to the broker", tag)
					}
					for other, due := range open {
						if other == tag || multiple && other < tag {
							if due != op {
								t.Fatalf("tag %d got outcome %d, want %d", other, op, due)
							}
							delete(open, other)
						}
					}
				})
				if len(l.entries) != len(open) || owners[0].unsettled+owners[1].unsettled != len(open) {
					t.Fatalf("the ledger has %v, the broker %v", l.entries, open)
				}
			},
		})
	})
}

func TestAcksInOrderTakeOneFrame(t *testing.T) {
	var l ledger
	for tag := range uint64(100) {
		l.add(tag+1, &consumer{})
		l.mark(tag+1, adapters.Ack)
	}
	frames := 0
	if l.flush(everyTag, func(uint64, bool, adapters.Op) { frames++ }); frames != 1 {
		t.Errorf("got %d frames", frames)
	}
}
