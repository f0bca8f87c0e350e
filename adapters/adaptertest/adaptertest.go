// Package adaptertest checks an adapter against every promise that chanmq
// makes, on a real broker whose links it cuts and freezes.
//
// An adapter's tests call [Main] from TestMain and [Run] from one test. The
// suite asks [adapters.Connector.Check] what the broker can do. It lists the
// tests that apply, and checks that every missing feature is clearly refused.
//
// Tests are named STAGE/TEST, so -run 'TestConformance//Retry' picks some out.
// With -short they use smaller counts.
package adaptertest

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq/adapters"
)

// A Server is a running broker behind a proxy that injects faults. The servers
// of package chanmqtest implement it.
type Server interface {
	// URL reaches the broker through the proxy.
	URL() string
	// DirectURL reaches the broker around the proxy.
	DirectURL() string

	// Stop shuts the broker down cleanly.
	Stop()
	// Start brings it back with the same ports and data.
	Start()
	// Restart is Stop, then Start.
	Restart()

	// Cut closes every proxied link and discards what the proxy holds.
	Cut()
	// Freeze lets no bytes pass on old or new links, and closes none.
	Freeze()
	// Thaw undoes Freeze.
	Thaw()
	// SetDelay slows proxied links by so much each way.
	SetDelay(time.Duration)
	// Connections counts the open proxied links.
	Connections() int
}

// A Target is an adapter and its broker. Only Start is required. The facts in
// the other fields are those that [adapters.Connector.Check] cannot give.
type Target struct {
	// Name tells apart the targets that are given to one [Main].
	Name string

	// Start returns an empty broker with a proxy of its own, and leaves no
	// goroutine once t is cleaned up. It is called concurrently. Servers may
	// share a process, as virtual hosts do: one is stopped only while no other
	// is in use.
	Start func(t *testing.T) Server

	// Open turns a Server's URL into a configuration, perhaps one with shorter
	// leases or heartbeats. The default is [adapters.Parse].
	Open func(url string) (adapters.Broker, error)

	// InProcess says that the broker lives in the test's memory, so no child
	// process can reach it and it has no heartbeats.
	InProcess bool

	// SoleReceiver says that a queue takes one receiver at a time.
	SoleReceiver bool

	// LosesOnKill says that a receiver takes messages out of the broker, so that
	// they die with its process. Such a target does not keep promise 3.
	LosesOnKill bool

	// NoResponders says that the broker can tell when a request is for a name
	// that nobody has served.
	NoResponders bool

	// Reorders says that messages lose their place when they are handed back,
	// or in a large backlog.
	Reorders bool

	// MaxMessage is the size in bytes beyond which every body is refused, or 0
	// if there is no limit.
	MaxMessage int
}

func (t *Target) open(url string) (adapters.Broker, error) {
	if t.Open == nil {
		return adapters.Parse(url)
	}
	return t.Open(url)
}

// Run runs the suite. It looks for new goroutines in the whole process, so
// no other test may run in parallel with it.
func Run(t *testing.T, target Target) {
	t.Helper()
	if _, ok := mainTargets[target.Name]; !ok && !target.InProcess {
		t.Fatalf("adaptertest: child processes cannot find target %q; call adaptertest.Main(m, target) from TestMain",
			target.Name)
	}
	s := &suite{target: target, before: goleak.IgnoreCurrent()}
	for stage := range stages {
		s.runStage(t, stage)
	}
}

// mainTargets holds what Main was given, by name.
var mainTargets = map[string]Target{}

// Main runs a package's tests under goleak and exits. Call it from TestMain
// with every target that is given to [Run]: the suite starts the test binary
// again for the workers that it kills, and Main serves as those.
func Main(m *testing.M, targets ...Target) {
	for _, target := range targets {
		if _, taken := mainTargets[target.Name]; taken {
			exit(fmt.Errorf("two targets are named %q; give each its own Name", target.Name))
		}
		mainTargets[target.Name] = target
	}
	if spec, ok := os.LookupEnv(childVariable); ok {
		exit(serveChild(spec))
	}
	goleak.VerifyTestMain(m)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "adaptertest:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
