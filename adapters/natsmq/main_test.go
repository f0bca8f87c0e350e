package natsmq_test

import (
	"testing"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/adaptertest"
	"github.com/chanmq/chanmq/chanmqtest"
)

var targets = []adaptertest.Target{
	{
		Name:         "nats",
		Start:        func(t *testing.T) adaptertest.Server { return chanmqtest.NATS(t) },
		NoResponders: true,
		MaxMessage:   1 << 20,
	},
	{
		Name:  "jetstream",
		Start: func(t *testing.T) adaptertest.Server { return chanmqtest.JetStream(t) },
		// What a cut link had in flight comes back only when its lease runs out.
		Open:         func(url string) (adapters.Broker, error) { return adapters.Parse(url + "?ack_wait=12s") },
		NoResponders: true,
		MaxMessage:   1 << 20,
	},
}

func TestMain(m *testing.M) { adaptertest.Main(m, targets...) }

func TestConformanceCore(t *testing.T)      { adaptertest.Run(t, targets[0]) }
func TestConformanceJetStream(t *testing.T) { adaptertest.Run(t, targets[1]) }
