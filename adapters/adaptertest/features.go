package adaptertest

import (
	"errors"
	"testing"

	"github.com/chanmq/chanmq/adapters"
)

// A feature is a set of things that a test needs of its target.
type feature uint

const (
	queues       feature = 1 << iota // and so stored messages and a failure queue
	noQueues                         // so work goes to a group that stores nothing
	topics                           // with no group
	groups                           // stored or not
	storedGroups                     // that keep messages while no member is bound
	wildcards
	services
	surveys
	delays       // of sends to a work address
	sharing      // several receivers of one queue
	processes    // other processes can reach the broker
	acksRemove   // a message stays at the broker until its ack arrives
	killProof    // what a killed receiver held is still at the broker
	noResponders // the broker can tell
	sizeLimit
	fullRun // not -short

	always feature = 0
)

// probes holds an address that needs each feature that Check can refuse.
var probes = map[feature]adapters.Address{
	queues:    {Kind: adapters.Queue, Name: "probe"},
	topics:    {Kind: adapters.Topic, Name: "probe"},
	groups:    {Kind: adapters.Topic, Name: "probe", Group: "g"},
	wildcards: {Kind: adapters.Topic, Name: "probe.*"},
	services:  {Kind: adapters.Service, Name: "probe"},
	surveys:   {Kind: adapters.Survey, Name: "probe"},
}

func (e *env) has(f feature) bool { return e.features&f == f }

func (e *env) learnFeatures() {
	e.Helper()
	connector := e.connector()
	traits := map[feature]adapters.Traits{}
	for f, address := range probes {
		t, err := connector.Check(address)
		if errors.Is(err, errors.ErrUnsupported) {
			continue
		}
		e.ok(err)
		e.features |= f
		traits[f] = t
	}
	switch {
	case e.has(queues) && !traits[queues].Stored:
		e.Fatal("Check accepts a queue that is not Stored; refuse it with errors.ErrUnsupported")
	case e.has(queues):
		e.traits = traits[queues]
	case e.has(groups):
		e.traits = traits[groups]
	default:
		e.Fatal("Check accepts neither a queue nor a group")
	}
	for f, present := range map[feature]bool{
		noQueues:     !e.has(queues),
		storedGroups: traits[groups].Stored,
		delays:       e.traits.Delays,
		sharing:      !e.target.SoleReceiver,
		processes:    !e.target.InProcess,
		acksRemove:   !e.target.LosesOnKill,
		killProof:    !e.target.InProcess && !e.target.LosesOnKill,
		noResponders: e.target.NoResponders,
		sizeLimit:    e.target.MaxMessage > 0,
		fullRun:      !testing.Short(),
	} {
		if present {
			e.features |= f
		}
	}
}

// connector is for the broker itself, with no proxy between.
func (e *env) connector() adapters.Connector {
	e.Helper()
	broker, err := e.target.open(e.server.DirectURL())
	e.ok(err)
	connector, err := broker.Connector()
	e.ok(err)
	return connector
}
