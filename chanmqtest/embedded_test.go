package chanmqtest_test

import (
	"testing"

	"github.com/chanmq/chanmq/chanmqtest"
)

func TestAParentsNSQDIsNotASubtestsLeak(t *testing.T) {
	for range 10 {
		parent := chanmqtest.NSQ(t)
		t.Run("subtest", func(t *testing.T) {
			chanmqtest.CheckLeaks(t)
			parent.Fresh(t)
		})
	}
}
