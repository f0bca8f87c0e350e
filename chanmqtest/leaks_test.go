package chanmqtest_test

import (
	"strings"
	"testing"

	"github.com/chanmq/chanmq/chanmqtest"
)

func blockUntilEnd(t *testing.T) { <-t.Context().Done() }

func TestCheckLeaksNamesALeak(t *testing.T) {
	leaky := runTest(func(inner testing.TB) {
		chanmqtest.CheckLeaks(inner)
		go blockUntilEnd(t)
	})
	if !strings.Contains(leaky.failure, "blockUntilEnd") {
		t.Errorf("the failure is %q, want the leaked goroutine's stack", leaky.failure)
	}
}

func TestCheckLeaksIgnoresEarlierGoroutines(t *testing.T) {
	go blockUntilEnd(t)
	if failure := runTest(chanmqtest.CheckLeaks).failure; failure != "" {
		t.Error(failure)
	}
}
