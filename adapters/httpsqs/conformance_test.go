package httpsqs_test

import (
	"testing"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/adaptertest"
	"github.com/chanmq/chanmq/chanmqtest"
)

func start(t *testing.T) adaptertest.Server { return chanmqtest.HTTPSQS(t) }

// With CHANMQ_HTTPSQS set to the path of a real httpsqs, every test runs on that.
var (
	sole   = adaptertest.Target{Name: "sole", Start: start, MaxMessage: 16 << 20, SoleReceiver: true}
	shared = adaptertest.Target{
		Name: "shared", Start: start, MaxMessage: 16 << 20, LosesOnKill: true,
		Open: func(url string) (adapters.Broker, error) { return adapters.Parse(url + "?shared=true") },
	}
)

func TestMain(m *testing.M) { adaptertest.Main(m, sole, shared) }

func TestConformance(t *testing.T) { adaptertest.Run(t, sole) }

func TestSharedConformance(t *testing.T) { adaptertest.Run(t, shared) }
