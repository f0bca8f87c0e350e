package bind_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

var echo = bind.Service[string, string]("echo")

// afterOutage runs a test with a client that has just come back, before any responder.
func afterOutage(t *testing.T, test func(t *testing.T, client *bind.Requester[string, string], direct *chanmq.Conn)) {
	t.Helper()
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, direct *chanmq.Conn) {
		client := must(bind.Client(t.Context(), faulty, echo))
		server.Cut()
		time.Sleep(100 * time.Millisecond) // longer than the first backoffs
		synctest.Wait()
		test(t, client, direct)
	})
}

func TestCallsWaitForRespondersAfterAnOutage(t *testing.T) {
	afterOutage(t, func(t *testing.T, client *bind.Requester[string, string], direct *chanmq.Conn) {
		first := client.Go(t.Context(), "tea", bind.WithHeader("with", " and milk"))
		time.Sleep(time.Second)
		second := client.Go(t.Context(), "oat") // its body takes the place of the first in the window
		time.Sleep(time.Second)

		responder, served := must(bind.Serve(t.Context(), direct, echo)), 0
		go func() {
			for r := range responder.C {
				served++
				r.Reply(r.Value + r.Header["with"])
			}
		}()
		for f, want := range map[*bind.Future[string]]string{first: "tea and milk", second: "oat"} {
			if got, err := f.Wait(t.Context()); got != want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
		time.Sleep(time.Minute)
		if synctest.Wait(); served != 2 {
			t.Errorf("%d requests served, want 2", served)
		}
	})
}

func TestTheWaitForRespondersIsBounded(t *testing.T) {
	for name, c := range map[string]struct{ after, timeout, least, most time.Duration }{
		"by the grace":         {0, time.Minute, 2500 * time.Millisecond, 3 * time.Second},
		"by half the time-out": {0, time.Second, 300 * time.Millisecond, 500 * time.Millisecond},
		"and then is none":     {3 * time.Second, time.Minute, 0, 0},
	} {
		afterOutage(t, func(t *testing.T, client *bind.Requester[string, string], _ *chanmq.Conn) {
			time.Sleep(c.after)
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			start := time.Now()
			_, err := client.Call(ctx, "tea")
			if took := time.Since(start); !errors.Is(err, chanmq.ErrNoResponders) || took < c.least || took > c.most {
				t.Errorf("%s: %v after %v, want no responders after %v to %v", name, err, took, c.least, c.most)
			}
		})
	}
}

func TestRequestsSentAgainKeepTheirOrder(t *testing.T) {
	afterOutage(t, func(t *testing.T, client *bind.Requester[string, string], direct *chanmq.Conn) {
		values := strings.Split("abcdefgh", "")
		for _, v := range values {
			client.C <- v
		}
		synctest.Wait()
		responder := must(bind.Serve(t.Context(), direct, echo))
		for _, want := range values {
			r := <-responder.C
			if r.Reply(""); r.Value != want {
				t.Errorf("got %q, want %q", r.Value, want)
			}
		}
	})
}

func TestOnlySoManyBytesWaitForResponders(t *testing.T) {
	afterOutage(t, func(t *testing.T, client *bind.Requester[string, string], _ *chanmq.Conn) {
		mebibyte := strings.Repeat("x", 1<<20)
		for round := range 2 { // the room is given back
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			var calls []*bind.Future[string]
			for range 20 {
				calls = append(calls, client.Go(ctx, mebibyte))
			}
			synctest.Wait()
			waiting := slices.DeleteFunc(calls, func(f *bind.Future[string]) bool {
				select {
				case <-f.Done():
					return true
				default:
					return false
				}
			})
			if len(waiting) != 16 {
				t.Errorf("round %d: %d calls wait, want 16", round, len(waiting))
			}
			time.Sleep(time.Second)
			cancel()
		}
	})
}

func TestASecondOutageDoesNotCastDoubtOnAnUnservedCall(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, _ *chanmq.Conn) {
		client := must(bind.Client(t.Context(), faulty, echo))
		server.Cut()
		time.Sleep(100 * time.Millisecond)
		call := client.Go(t.Context(), "tea")
		synctest.Wait()
		server.Cut()
		if _, err := call.Wait(t.Context()); !errors.Is(err, chanmq.ErrNoResponders) {
			t.Errorf("got %v, want no responders", err)
		}
	})
}
