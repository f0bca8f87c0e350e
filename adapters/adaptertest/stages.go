package adaptertest

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// A stage is a set of tests that can run side by side. They share one server,
// except for those that call isolate.
type stage int

const (
	quick   stage = iota // little work and little waiting
	timed                // mostly waiting; they watch the clock, so they get an idle machine
	heavy                // much work, and no eye on the clock
	alone                // they count the goroutines of the process
	restart              // they all live through one outage of the broker
)

// stages gives each stage's name and how many of its tests run at once.
var stages = [...]struct {
	name  string
	width int
}{
	quick:   {"Quick", 6},
	timed:   {"Timed", 100},
	heavy:   {"Heavy", 4},
	alone:   {"Alone", 1},
	restart: {"Restart", 100},
}

// A test is listed if the target has all that it needs.
type test struct {
	stage stage
	needs feature
	run   func(*env)
}

// name is that of the test's function, so that either finds the other.
func (t test) name() string {
	name := runtime.FuncForPC(reflect.ValueOf(t.run).Pointer()).Name()
	name = name[strings.LastIndexByte(name, '.')+1:]
	return strings.ToUpper(name[:1]) + name[1:]
}

// allTests begins with those that wait longest, so that the rest overlap them.
var allTests = slices.Concat(
	killTests, linkTests, callFaultTests, callTests, callErrorTests, gatherTests, failureTests, sendTests,
	contentTests, refusalTests, topicTests, settleTests, contextTests, retryTests, prefetchTests, workerTests,
	shutdownTests, leakTests, reportTests, plainTests, restartTests,
)

// A suite is one run on one target.
type suite struct {
	target Target
	before goleak.Option // the caller's own goroutines, which Main checks in the end
	leaked bool          // a leak was reported, and would be again after every stage
}

func (s *suite) runStage(t *testing.T, index int) {
	t.Helper()
	t.Run(stages[index].name, func(t *testing.T) {
		t.Cleanup(func() { s.checkGoroutines(t) })
		shared := &env{T: t, target: &s.target}
		shared.isolate()
		shared.learnFeatures()

		var running sync.WaitGroup
		slots := make(chan struct{}, stages[index].width)
		outage := newOutage()
		for _, test := range allTests {
			if test.stage != stage(index) || !shared.has(test.needs) {
				continue
			}
			slots <- struct{}{}
			e := *shared
			e.seat = outage.join()
			// t.Parallel would let no more tests wait at once than there are cores.
			running.Go(func() {
				defer func() { <-slots }()
				defer e.seat.leave()
				e.run(test.name(), test.run)
			})
		}
		defer running.Wait()
		outage.conduct(shared.server)
	})
}

func (s *suite) checkGoroutines(t *testing.T) {
	t.Helper()
	if s.leaked {
		return
	}
	// goleak allows goroutines half a second to exit, too little on a busy machine.
	var err error
	if !within(10*time.Second, func() bool { err = goleak.Find(s.before); return err == nil }) {
		s.leaked = true
		t.Error(err)
	}
}

// An outage stops a broker once for all the tests that ask, because a restart
// can take ten seconds.
type outage struct {
	arrived, finished sync.WaitGroup
	down, up          chan struct{}
	wanted            chan struct{}
	want              func()
}

func newOutage() *outage {
	o := &outage{down: make(chan struct{}), up: make(chan struct{}), wanted: make(chan struct{})}
	o.want = sync.OnceFunc(func() { close(o.wanted) })
	return o
}

// conduct waits until every test has asked for the outage or has ended.
func (o *outage) conduct(server Server) {
	defer close(o.up)
	o.arrived.Wait()
	if !isClosed(o.wanted) {
		return
	}
	func() {
		defer close(o.down) // even if Stop fails the stage
		server.Stop()
	}()
	o.finished.Wait()
	server.Start()
}

// A seat is one test's place in an outage.
type seat struct {
	outage         *outage
	arrive, finish func()
}

func (o *outage) join() *seat {
	o.arrived.Add(1)
	o.finished.Add(1)
	return &seat{outage: o, arrive: sync.OnceFunc(o.arrived.Done), finish: sync.OnceFunc(o.finished.Done)}
}

func (s *seat) leave() {
	s.arrive()
	s.finish()
}

// whileDown calls f while the broker is stopped, and returns once it has been
// started again. Only tests of the restart stage may call it, once each.
func (e *env) whileDown(f func()) {
	e.seat.outage.want()
	e.seat.arrive()
	<-e.seat.outage.down
	f()
	e.seat.finish()
	<-e.seat.outage.up
}
