package chanmqtest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chanmq/chanmq/chanmqtest"
)

// spyTest records what would have failed a test, and leaves its cleanup to the caller.
type spyTest struct {
	testing.TB
	cleanup func()
	failure string
}

func (s *spyTest) Cleanup(f func())                  { s.cleanup = f }
func (s *spyTest) Errorf(format string, args ...any) { s.failure = fmt.Sprintf(format, args...) }

func blockUntilEnd(t *testing.T) { <-t.Context().Done() }

func TestCheckLeaksNamesALeak(t *testing.T) {
	spy := &spyTest{TB: t}
	chanmqtest.CheckLeaks(spy)
	go blockUntilEnd(t)
	spy.cleanup()
	if !strings.Contains(spy.failure, "blockUntilEnd") {
		t.Errorf("the failure is %q, want the leaked goroutine's stack", spy.failure)
	}
}

func TestCheckLeaksIgnoresEarlierGoroutines(t *testing.T) {
	go blockUntilEnd(t)
	spy := &spyTest{TB: t}
	chanmqtest.CheckLeaks(spy)
	spy.cleanup()
	if spy.failure != "" {
		t.Error(spy.failure)
	}
}
