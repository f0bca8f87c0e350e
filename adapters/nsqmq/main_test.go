package nsqmq

import (
	"testing"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/adaptertest"
	"github.com/chanmq/chanmq/chanmqtest"
)

var target = adaptertest.Target{
	Start: func(t *testing.T) adaptertest.Server { return chanmqtest.NSQ(t) },
	Open: func(url string) (adapters.Broker, error) {
		return adapters.Parse(url + "?heartbeat=5s&msg_timeout=12s")
	},
	Reorders:   true,
	MaxMessage: 1 << 20,
}

func TestMain(m *testing.M) { adaptertest.Main(m, target) }

func TestConformance(t *testing.T) { adaptertest.Run(t, target) }
