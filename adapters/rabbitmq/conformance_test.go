package rabbitmq_test

import (
	"flag"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/adaptertest"
	"github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/chanmqtest"
)

func target(name string, q rabbitmq.Queue) adaptertest.Target {
	return adaptertest.Target{
		Name: name,
		Open: func(url string) (adapters.Broker, error) {
			return rabbitmq.Config{URL: url, Queue: q, Heartbeat: 2 * time.Second}, nil
		},
		NoResponders: true,
		Reorders:     q.Quorum,
		MaxMessage:   16 << 20,
	}
}

var targets = []adaptertest.Target{target("classic", rabbitmq.Queue{}), target("quorum", rabbitmq.Queue{Quorum: true})}

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	adaptertest.Main(m, targets...)
}

func TestConformance(t *testing.T) {
	node := chanmqtest.RabbitMQ(t)
	for _, target := range targets {
		target.Start = func(t *testing.T) adaptertest.Server { return node.Fresh(t) }
		t.Run(target.Name, func(t *testing.T) { adaptertest.Run(t, target) })
	}
}
