// Package trial runs one contender once: it numbers and paces the values to
// send, checks what arrives, and measures the time, CPU and allocations between.
package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Plan says how much a trial sends, and how.
type Plan struct {
	Time  time.Duration // how long the trial should take, if Count is 0
	Count int           // how many values to send
	Warm  time.Duration // how long WarmUp takes
	Ahead int           // most values sent that have not arrived; 0 for no limit
	Pause time.Duration // if set, values go one at a time, at least this far apart, and each is timed
	Limit time.Duration // the trial fails if it takes longer
}

// T is one trial. Like testing.T, it is safe for concurrent use.
type T struct {
	Plan
	URL string    // of the broker
	Log io.Writer // for the contender's log

	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	feed    feed
	tally   tally
	result  Result

	mu       sync.Mutex
	names    []string
	cleanups []func() error
}

var errFinished = errors.New("the trial is over")

// grace is how long a contender may take to stop before it is abandoned.
const grace = 12 * time.Second

// New prepares a trial against the broker at url.
func New(plan Plan, url string) *T {
	t := &T{Plan: plan, URL: url, Log: io.Discard}
	t.feed.begin(plan.Time, plan.Count)
	return t
}

// Run calls f, which must call Measure, then cleans up. It fails unless every
// value that Next handed out arrived once, intact.
func (t *T) Run(ctx context.Context, f func(*T)) (Result, error) {
	ctx, stop := context.WithTimeoutCause(ctx, t.Limit, fmt.Errorf("no end after %v", t.Limit))
	defer stop()
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.Go(func() {
		f(t)
		t.cancel(errFinished)
	})
	<-t.ctx.Done()

	stopped := within(grace, func() error { t.running.Wait(); return nil })
	closed := within(grace, t.cleanUp)
	if err := t.tally.verify(t.Sent()); err != nil {
		if cause := context.Cause(t.ctx); !errors.Is(cause, errFinished) && !errors.Is(cause, err) {
			err = fmt.Errorf("%w; %w", cause, err)
		}
		return Result{}, err
	}
	if cause := context.Cause(t.ctx); !errors.Is(cause, errFinished) {
		return Result{}, cause
	}
	if err := errors.Join(stopped, closed); err != nil {
		return Result{}, fmt.Errorf("closing: %w", err)
	}
	if t.result.Count == 0 {
		return Result{}, errors.New("nothing was measured")
	}
	return t.result, nil
}

func within(limit time.Duration, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("still running after %v", limit)
	}
}

func (t *T) cleanUp() error {
	t.mu.Lock()
	cleanups := t.cleanups
	t.mu.Unlock()
	var errs []error
	for _, f := range slices.Backward(cleanups) {
		errs = append(errs, f())
	}
	return errors.Join(errs...)
}

// Context ends when the trial has failed, or has nothing left to measure.
func (t *T) Context() context.Context { return t.ctx }

// Fail ends the trial with err, unless err is nil or the trial is over.
func (t *T) Fail(err error) {
	if err != nil {
		t.cancel(err)
	}
}

// Must is Fail that also ends the calling goroutine, which must be the trial's own.
func (t *T) Must(err error) {
	if err != nil {
		t.cancel(err)
		runtime.Goexit()
	}
}

// Go runs f in a goroutine that must return once Context has ended.
func (t *T) Go(f func()) {
	t.running.Go(func() {
		defer func() {
			if p := recover(); p != nil {
				t.Fail(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
			}
		}()
		f()
	})
}

// Parallel runs f in n goroutines and waits for them.
func (t *T) Parallel(n int, f func()) {
	var wg sync.WaitGroup
	wg.Add(n)
	for range n {
		t.Go(func() {
			defer wg.Done()
			f()
		})
	}
	wg.Wait()
	t.Must(t.ctx.Err())
}

// Cleanup has f called, last first, once the trial's goroutines have returned.
// An error from it fails the trial.
func (t *T) Cleanup(f func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

// Defer is Cleanup for what cannot fail.
func (t *T) Defer(f func()) {
	t.Cleanup(func() error { f(); return nil })
}

// Name returns a queue name that was never used before.
func (t *T) Name() string {
	name := "b" + strings.ToLower(rand.Text()[:11])
	t.mu.Lock()
	defer t.mu.Unlock()
	t.names = append(t.names, name)
	return name
}

// Names lists what Name has returned.
func (t *T) Names() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.names)
}
