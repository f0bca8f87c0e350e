package adaptertest

import (
	"errors"
	"reflect"
	"time"

	"github.com/chanmq/chanmq/bind"
)

// errJob is the cause with which tests fail a message.
var errJob = errors.New("the job went wrong")

func (e *env) ok(err error) {
	e.Helper()
	if err != nil {
		e.Fatalf("unexpected error: %v", err)
	}
}

func (e *env) wantErr(err, want error) {
	e.Helper()
	if !errors.Is(err, want) {
		e.Fatalf("got error %v, want one that is %q", err, want)
	}
}

func equal[T any](e *env, what string, got, want T) {
	e.Helper()
	if !reflect.DeepEqual(got, want) {
		e.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// within polls until cond holds, and reports whether it did in time.
func within(limit time.Duration, cond func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (e *env) eventually(what string, cond func() bool) {
	e.Helper()
	if !within(patience, cond) {
		e.Fatalf("waited %v for %s", patience, what)
	}
}

// took checks the time since start. A busy machine may add slack to the upper
// bound, but nothing excuses being early.
func (e *env) took(what string, start time.Time, least, most time.Duration) {
	e.Helper()
	if d := time.Since(start); d < least || d > most+slack {
		e.Fatalf("%s took %v, want between %v and %v", what, d, least, most)
	}
}

// async runs f on a goroutine, and delivers its result.
func async(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// next waits for a value.
func next[T any](e *env, ch <-chan T) T {
	e.Helper()
	v, open := await(e, ch)
	if !open {
		e.Fatalf("the channel of %T closed early", v)
	}
	return v
}

// closes waits for a channel to close with no value left in it.
func closes[T any](e *env, ch <-chan T) {
	e.Helper()
	if v, open := await(e, ch); open {
		e.Fatalf("got %+v from a channel that should have closed", v)
	}
}

// rest returns what a channel yields until it closes.
func rest[T any](e *env, ch <-chan T) []T {
	e.Helper()
	var all []T
	for v, open := await(e, ch); open; v, open = await(e, ch) {
		all = append(all, v)
	}
	return all
}

func await[T any](e *env, ch <-chan T) (v T, open bool) {
	e.Helper()
	select {
	case v, open = <-ch:
	case <-time.After(patience):
		e.Fatalf("waited %v on a channel of %T", patience, v)
	}
	return v, open
}

// silent checks that a channel neither yields nor closes for a while.
func silent[T any](e *env, ch <-chan T, d time.Duration) {
	e.Helper()
	select {
	case v, open := <-ch:
		e.Fatalf("got %+v (open: %t) from a channel that should have been silent", v, open)
	case <-time.After(max(d, time.Millisecond)): // or a value that is waiting might lose the race
	}
}

func put[T any](e *env, ch chan<- T, v T) {
	e.Helper()
	select {
	case ch <- v:
	case <-time.After(patience):
		e.Fatalf("a send on a channel of %T blocked for %v", v, patience)
	}
}

// offer sends values until the channel blocks, and returns how many it took.
// It fails the test if the channel takes as many as limit.
func offer[T any](e *env, ch chan<- T, limit int, value func(int) T) int {
	e.Helper()
	for n := range limit {
		select {
		case ch <- value(n):
		case <-time.After(4 * moment):
			return n
		}
	}
	e.Fatalf("the channel took %d values and never blocked", limit)
	return limit
}

// unsent returns what a *SendError in err hands back.
func unsent[T any](e *env, err error) []bind.Unsent[T] {
	e.Helper()
	sendErr, ok := errors.AsType[*bind.SendError[T]](err)
	if !ok {
		e.Fatalf("got error %v, want a *SendError", err)
	}
	return sendErr.Unsent
}
