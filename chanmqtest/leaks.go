package chanmqtest

import (
	"testing"
	"time"

	"go.uber.org/goleak"
)

// leakPatience is how long goroutines that have been told to end may take on a busy machine.
const leakPatience = 5 * time.Second

// CheckLeaks fails the test if a goroutine that started during it is still there at its end. Call it first, so that it
// runs after the test's other cleanups. It cannot tell parallel tests apart; for those, use goleak.VerifyTestMain.
//
// It catches a connection that was left open with a binding. One with no binding ends with the test's broker, unseen.
func CheckLeaks(t testing.TB) {
	t.Helper()
	earlier := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		t.Helper()
		err := goleak.Find(earlier)
		for deadline := time.Now().Add(leakPatience); err != nil && time.Now().Before(deadline); {
			err = goleak.Find(earlier) // which itself retries, with pauses
		}
		if err != nil {
			t.Errorf("chanmqtest: %v", err)
		}
	})
}
