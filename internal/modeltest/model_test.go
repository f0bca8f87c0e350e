package modeltest

import (
	"flag"
	"log"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/chanmq/chanmq/chanmqtest"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "100", "rapid.steps": "60", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	goleak.VerifyTestMain(m)
}

func TestNothingConfirmedIsLost(t *testing.T) { runModel(t, true) }

// A fault excuses any later duplicate or error, and nearly every case has one.
func TestNothingIsDuplicatedWithoutFaults(t *testing.T) { runModel(t, false) }

func runModel(t *testing.T, faults bool) {
	t.Helper()
	rapid.Check(t, func(rt *rapid.T) {
		rapid.SyncTest(rt, func(rt *rapid.T) {
			w := newWorld(rt, chanmqtest.Memory(bubble{t, rt}))
			actions := w.actions()
			if !faults {
				delete(actions, "disturb")
			}
			// Pausing only sometimes lets one step's work race with the next.
			actions[""] = func(rt *rapid.T) {
				if rapid.Bool().Draw(rt, "pause") {
					synctest.Wait()
				}
			}
			rt.Repeat(actions)
			w.audit(rt)
		})
	})
}

// bubble is a testing.TB whose cleanups run at the end of one random case.
type bubble struct {
	testing.TB
	rt *rapid.T
}

func (b bubble) Cleanup(f func()) { b.rt.Cleanup(f) }
