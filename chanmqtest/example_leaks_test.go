package chanmqtest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

// Two leak-checked tests on a real broker. The second forgets to close its connection, which leaves a sender running.
func ExampleCheckLeaks() {
	open := func(t testing.TB) *chanmq.Conn {
		conn, err := chanmq.Open(t.Context(), chanmqtest.NATS(t).URL())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := bind.Send(t.Context(), conn, bind.Topic[string]("news")); err != nil {
			t.Fatal(err)
		}
		return conn
	}

	fmt.Println(runTest(func(t testing.TB) {
		chanmqtest.CheckLeaks(t)
		conn := open(t)
		defer conn.Close()
	}).verdict())

	var forgotten *chanmq.Conn
	fmt.Println(runTest(func(t testing.TB) {
		chanmqtest.CheckLeaks(t)
		forgotten = open(t)
	}).verdict())
	forgotten.Close()

	// Output:
	// PASS
	// FAIL: chanmqtest: found unexpected goroutines:
}

// standIn takes the place of a *testing.T, which an example does not have.
type standIn struct {
	testing.TB
	cleanups []func()
	failure  string
}

func runTest(test func(testing.TB)) *standIn {
	t := new(standIn)
	test(t)
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t
}

func (t *standIn) Helper()                           {}
func (t *standIn) Context() context.Context          { return context.Background() }
func (t *standIn) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *standIn) Errorf(format string, args ...any) { t.failure = fmt.Sprintf(format, args...) }
func (t *standIn) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *standIn) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }

func (t *standIn) verdict() string {
	if t.failure == "" {
		return "PASS"
	}
	headline, _, _ := strings.Cut(t.failure, "\n") // the goroutines' stacks follow
	return "FAIL: " + headline
}
