package adaptertest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
)

// The failure queue.
var failureTests = []test{
	{heavy, queues, thousandsOfFailuresAreListed},
	{quick, queues, failureRecordsWhatHappened},
	{quick, queues, lookingAtFailuresRemovesNothing},
	{quick, queues, replayAndDiscardInsideTheLoop},
	{quick, queues, replayAndDiscardAfterTheLoop},
	{quick, queues, listingEndsThoughReplaysFailAgain},
	{quick, queues | storedGroups, replayReachesOnlyTheGroupThatFailed},
	{quick, queues, failureQueuesHaveTheStatedNames},
	{quick, always, undecodableMessageIsFailedOnce},
}

func listFailures[T any](ctx context.Context, c *client, address bind.Address[T]) ([]*bind.Failure[T], error) {
	var all []*bind.Failure[T]
	for f, err := range bind.Failures(ctx, c.Conn, address) {
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

// failures lists a failure queue in the order of its values, which must be these.
func (e *env) failures(c *client, address bind.Address[int], want ...int) []*bind.Failure[int] {
	e.Helper()
	all, err := listFailures(e.ctx, c, address)
	e.ok(err)
	slices.SortFunc(all, func(a, b *bind.Failure[int]) int { return a.Value - b.Value })
	var got []int
	for _, f := range all {
		got = append(got, f.Value)
	}
	if !slices.Equal(got, want) {
		const shown = 20
		e.Fatalf("got %d failures, beginning %v; want %d, beginning %v",
			len(got), got[:min(len(got), shown)], len(want), want[:min(len(want), shown)])
	}
	return all
}

// reject puts the numbers below n in a failure queue, and returns them.
func (e *env) reject(address bind.Address[int], n int) []int {
	e.Helper()
	c, r, s := ends(e, address)
	e.sendRange(s, 0, n)
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
		next(e, r.C).Reject(errJob)
	}
	e.ok(c.Drain(e.ctx))
	return numbers
}

// There are more of them than NSQ lets one connection hold.
func thousandsOfFailuresAreListed(e *env) {
	address, c := e.work(), e.connect()
	numbers := e.reject(address, scaled(3200))
	last := len(numbers) - 1
	e.ok(e.failures(c, address, numbers...)[last].Discard(e.ctx))
	e.failures(c, address, numbers[:last]...)
}

func failureRecordsWhatHappened(e *env) {
	name := newName()
	address := bind.Queue[int](name)
	c, r, s := ends(e, address, soon())
	start := time.Now()
	e.ok(s.Publish(e.ctx, 7, append(headerOptions(awkwardHeader()), bind.WithID("job-7"))...))
	for range 3 {
		e.take(r, 7).Retry(errJob)
	}
	e.ok(c.Drain(e.ctx))

	c = e.connect()
	f := e.failures(c, address, 7)[0]
	e.ok(f.Err)
	equal(e, "body, name, ID and cause", []string{string(f.Body), f.Name, f.ID, f.Cause},
		[]string{"7", name, "job-7", errJob.Error()})
	equal(e, "Attempts", f.Attempts, 3)
	e.expectHeader(f.Header, awkwardHeader())
	if f.At.Before(start.Truncate(time.Second)) || f.At.After(time.Now()) {
		e.Errorf("At is %v, want a time since %v", f.At, start)
	}
	e.expectEmpty(address)

	e.ok(f.Replay(e.ctx))
	m := e.take(recv(e, c, address), 7)
	equal(e, "ID of the replay", m.ID, "job-7")
	equal(e, "Attempt of the replay", m.Attempt, 1)
	e.expectHeader(m.Header, awkwardHeader())
}

func lookingAtFailuresRemovesNothing(e *env) {
	address, c := e.work(), e.connect()
	e.failures(c, address) // there is no such queue yet
	numbers := e.reject(address, 5)
	for range 25 { // more often than any broker's default limit on deliveries
		for _, err := range bind.Failures(e.ctx, c.Conn, address) {
			e.ok(err)
			break
		}
	}
	e.failures(c, address, numbers...)
	for _, f := range e.failures(c, address, numbers...) {
		equal(e, "Attempts", f.Attempts, 1)
	}
}

// triage replays 1 and 4, discards 2 and 5, and leaves 0 and 3.
func (e *env) triage(f *bind.Failure[int]) {
	e.Helper()
	switch f.Value % 3 {
	case 1:
		e.ok(f.Replay(e.ctx))
	case 2:
		e.ok(f.Discard(e.ctx))
	}
}

func (e *env) expectTriaged(c *client, address bind.Address[int]) {
	e.Helper()
	e.failures(c, address, 0, 3)
	got := consume(recv(e, c, address))
	e.expectAllOnce(got, 1, 2)
	e.expectAllOnce(got, 4, 5)
	equal(e, "messages replayed", got.distinct(), 2)
}

func replayAndDiscardInsideTheLoop(e *env) {
	address, c := e.work(), e.connect()
	e.reject(address, 6)
	for f, err := range bind.Failures(e.ctx, c.Conn, address) {
		e.ok(err)
		e.triage(f)
	}
	e.expectTriaged(c, address)
}

func replayAndDiscardAfterTheLoop(e *env) {
	address, c := e.work(), e.connect()
	numbers := e.reject(address, 6)
	outdated := e.failures(c, address, numbers...)
	for _, f := range slices.Backward(e.failures(c, address, numbers...)) {
		e.triage(f)
	}
	e.wantErr(outdated[1].Discard(e.ctx), chanmq.ErrGone)
	e.wantErr(outdated[2].Replay(e.ctx), chanmq.ErrGone)
	e.expectTriaged(c, address)
}

func listingEndsThoughReplaysFailAgain(e *env) {
	const n = 5
	address, c := e.work(), e.connect()
	numbers := e.reject(address, n)
	r := recv(e, c, address)
	listed := 0
	for f, err := range bind.Failures(e.ctx, c.Conn, address) {
		e.ok(err)
		if listed++; listed > n {
			e.Fatal("the walk went on into failures that came after it began")
		}
		e.ok(f.Replay(e.ctx))
		e.take(r, f.Value).Reject(errJob)
		e.eventually("the new failure", func() bool { return c.Stats().Failed == uint64(listed) })
	}
	equal(e, "failures listed", listed, n)
	e.ok(r.Drain(e.ctx))
	e.failures(c, address, numbers...)
}

func replayReachesOnlyTheGroupThatFailed(e *env) {
	name := newName()
	pattern := name
	if e.has(wildcards) {
		name, pattern = name+".a", name+".*"
	}
	topic, c := bind.Topic[int](pattern), e.connect()
	failing := recv(e, c, topic.Group("failing"))
	other := consume(recv(e, c, topic.Group("other")))
	e.fill(bind.Topic[int](name), 0, 1)
	e.take(failing, 0).Reject(errJob)
	e.ok(failing.Drain(e.ctx))

	e.failures(c, topic.Group("other"))
	f := e.failures(c, topic.Group("failing"), 0)[0]
	equal(e, "name and group", []string{f.Name, f.Group}, []string{name, "failing"})
	e.ok(f.Replay(e.ctx))
	equal(e, "Name of the replay", e.take(recv(e, c, topic.Group("failing")), 0).Name, name)
	e.expectAllOnce(other, 0, 1)
}

func failureQueuesHaveTheStatedNames(e *env) {
	name, chosen := newName(), newName()
	addresses := map[string]bind.Address[int]{
		"failure." + name: bind.Queue[int](name),
		chosen:            e.work().FailureQueue(chosen),
	}
	if e.has(groups) {
		topic := newName()
		addresses["failure."+topic+".g"] = bind.Topic[int](topic).Group("g")
	}
	for queue, address := range addresses {
		e.reject(address, 1)
		e.take(recv(e, e.connect(), bind.Queue[int](queue)), 0).Ack() // it is an ordinary queue
	}
}

func undecodableMessageIsFailedOnce(e *env) {
	name := newName()
	address, c := workAt[int](e, name), e.connect()
	r := recv(e, c, address, soon())
	bad := []string{`"text"`, `1 trailing`, `null`, `{"cut":`, "\xff\x00", ""}
	for n, body := range bad {
		e.plainSend(name, adapters.Message{Body: []byte(strconv.Itoa(n + 1))}, adapters.Message{Body: []byte(body)})
	}
	e.expectInOrder(r, 1, len(bad)+1)
	e.eventually("the failures", func() bool { return len(c.reported(chanmq.EventFailed)) == len(bad) })
	silent(e, r.C, moment)
	e.ok(r.Drain(e.ctx))

	var got []string
	for _, event := range c.reported(chanmq.EventFailed) {
		e.wantErr(event.Err, chanmq.ErrDecode)
		got = append(got, string(event.Body))
	}
	slices.Sort(bad)
	equal(e, "bodies in events", slices.Sorted(slices.Values(got)), bad)
	if e.has(noQueues) {
		return
	}
	all, err := listFailures(e.ctx, c, address)
	e.ok(err)
	got = nil
	for _, f := range all {
		e.wantErr(f.Err, chanmq.ErrDecode)
		if !strings.Contains(f.Cause, chanmq.ErrDecode.Error()) {
			e.Errorf("the cause %q does not say that decoding failed", f.Cause)
		}
		got = append(got, string(f.Body))
	}
	equal(e, "bodies in the failure queue", slices.Sorted(slices.Values(got)), bad)
	e.expectEmpty(address)
}
