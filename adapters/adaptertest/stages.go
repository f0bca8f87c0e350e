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
