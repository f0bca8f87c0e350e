package adaptertest

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
)

const (
	// patience is how long a test waits for what must happen. It covers a
	// broker's lease on a busy machine.
	patience = 60 * time.Second

	// moment is how long a test watches for what must not happen.
	moment = 500 * time.Millisecond

	// slack is what a busy machine may add to a stated time limit.
	slack = 4 * time.Second

	// ample is a time-out that a test first works within, and then waits out. It
	// leaves room for a few round trips on a busy machine.
	ample = 10 * time.Second

	// closeLimit is the time that Close promises to keep to.
	closeLimit = 10 * time.Second

	// testLimit ends a test whose call never returns.
	testLimit = 5 * time.Minute
)

// An env is what one test works with. Its methods that can fail the test are
// for the test's own goroutine.
type env struct {
	*testing.T
	ctx      context.Context
	target   *Target
	server   Server
	features feature
	traits   adapters.Traits // of a work address
	seat     *seat
}

// run runs a subtest on the same server.
func (e *env) run(name string, f func(*env)) {
	e.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), testLimit)
		defer cancel()
		sub := *e
		sub.T, sub.ctx = t, ctx
		f(&sub)
	})
}

// isolate gives the test a server of its own, whose links it may disturb. When
// the test's connections have closed, none of those links may remain.
func (e *env) isolate() {
	e.Helper()
	server := e.target.Start(e.T)
	e.server = server
	e.Cleanup(func() {
		server.Thaw()
		if !within(closeLimit+slack, func() bool { return server.Connections() == 0 }) {
			e.Errorf("%d links are open after every connection was closed", server.Connections())
		}
	})
}

// freeze freezes the test's own server, and thaws it before the connections
// that are open now are cleaned up.
func (e *env) freeze() {
	e.server.Freeze()
	e.Cleanup(e.server.Thaw)
}

// timeout returns a context that ends after d.
func (e *env) timeout(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(e.ctx, d)
	e.Cleanup(cancel)
	return ctx
}

// scaled returns n, or a tenth of it under -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

// newName returns a name that no earlier run has used, and that is short and
// plain enough for any broker.
func newName() string { return "t" + strings.ToLower(rand.Text()[:11]) }

// workAt is where each message goes to one receiver: a queue, or else a group.
func workAt[T any](e *env, name string) bind.Address[T] {
	if e.has(queues) {
		return bind.Queue[T](name)
	}
	return bind.Topic[T](name).Group("g")
}

// workAddress is workAt as the adapter knows it.
func (e *env) workAddress(name string) adapters.Address {
	if e.has(queues) {
		return adapters.Address{Kind: adapters.Queue, Name: name}
	}
	return adapters.Address{Kind: adapters.Topic, Name: name, Group: "g"}
}

// work returns a new work address for numbered messages.
func (e *env) work() bind.Address[int] { return workAt[int](e, newName()) }

// onEveryKind runs f on a new address of each kind that the broker has.
func (e *env) onEveryKind(f func(*env, bind.Address[int])) {
	e.onKinds(queues, groups, f)
	if e.has(topics) {
		e.run("Topic", func(e *env) { f(e, bind.Topic[int](newName())) })
	}
}

// onStoredKinds runs f on a new address of each kind that stores messages.
func (e *env) onStoredKinds(f func(*env, bind.Address[int])) {
	e.onKinds(queues, storedGroups, f)
}

func (e *env) onKinds(forQueue, forGroup feature, f func(*env, bind.Address[int])) {
	// They run side by side, since each may wait out a lease.
	var group sync.WaitGroup
	defer group.Wait()
	if e.has(forGroup) {
		group.Go(func() { e.run("Group", func(e *env) { f(e, e.newGroup()) }) })
	}
	if e.has(forQueue) {
		e.run("Queue", func(e *env) { f(e, bind.Queue[int](newName())) })
	}
}

// newGroup returns a group that exists, and so keeps what is sent to it if the
// broker stores groups.
func (e *env) newGroup() bind.Address[int] {
	e.Helper()
	address := bind.Topic[int](newName()).Group("g")
	c := e.direct()
	recv(e, c, address)
	e.ok(c.Close())
	return address
}

// closeLater closes one of an adapter's objects with the test.
func (e *env) closeLater(c interface{ Close(context.Context) error }) {
	e.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(e.ctx), patience)
		defer cancel()
		if err := c.Close(ctx); err != nil {
			e.Errorf("closing %T: %v", c, err)
		}
	})
}
