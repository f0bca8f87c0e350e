package adaptertest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// The Each forms and Pipe.
var workerTests = []test{
	{quick, always, eachSettlesByTheHandlersResult},
	{quick, always, eachRunsItsWorkersSideBySide},
	{quick, always, eachByKeyKeepsOrderWithinAKey},
	{quick, always, eachBatchFillsBatchesAndFlushesTheLast},
	{quick, always, eachBatchFailsOnlyTheBadRow},
	{quick, always, pipeKeepsHeadersAndDerivesIDs},
}

// finish drains a receiver, and checks that its worker loop then ends cleanly.
func finish[T any](e *env, r *bind.Receiver[T], loop <-chan error) {
	e.Helper()
	e.ok(r.Drain(e.ctx))
	e.ok(next(e, loop))
}

// failedBodies waits for n failures, and returns the bodies that were reported.
func (e *env) failedBodies(c *client, n int) []string {
	e.Helper()
	e.eventually(fmt.Sprint(n, " failures"), func() bool { return len(c.reported(chanmq.EventFailed)) >= n })
	var bodies []string
	for _, event := range c.reported(chanmq.EventFailed) {
		bodies = append(bodies, string(event.Body))
	}
	slices.Sort(bodies)
	return bodies
}

func eachSettlesByTheHandlersResult(e *env) {
	const succeeds, failsOnce, panicsOnce, alwaysFails, isPermanent, acksItself, rejectsItself = 0, 1, 2, 3, 4, 5, 6
	c, r, s := ends(e, e.work(), soon())
	var got tally
	loop := async(func() error {
		return r.Each(3, func(_ context.Context, m *bind.Msg[int]) error {
			first := got.add(m.Value) == 1
			switch {
			case m.Value == failsOnce && first, m.Value == alwaysFails:
				return errJob
			case m.Value == panicsOnce && first:
				panic("handler blew up")
			case m.Value == isPermanent:
				return bind.Permanent(errJob)
			case m.Value == acksItself:
				m.Ack()
				return errJob
			case m.Value == rejectsItself:
				m.Reject(errJob)
			}
			return nil
		})
	})
	e.sendRange(s, 0, 7)
	equal(e, "failures", e.failedBodies(c, 3), []string{"3", "4", "6"})
	e.eventually("the other four to be acked", func() bool { return c.Stats().Acked == 4 })
	finish(e, r, loop)
	for n, want := range map[int]int{
		succeeds: 1, failsOnce: 2, panicsOnce: 2, alwaysFails: 3, isPermanent: 1, acksItself: 1, rejectsItself: 1,
	} {
		equal(e, fmt.Sprint("deliveries of message ", n), got.count(n), want)
	}
	e.eventually("the panic to be logged with its stack", func() bool { // the log is written in the background
		log := c.logged()
		return strings.Contains(log, "handler blew up") && strings.Contains(log, "workers.go")
	})
}

func eachRunsItsWorkersSideBySide(e *env) {
	const workers = 8
	_, r, s := ends(e, e.work())
	var started tally
	release := make(chan struct{})
	loop := async(func() error {
		return r.Each(workers, func(_ context.Context, m *bind.Msg[int]) error {
			started.add(m.Value)
			select {
			case <-release:
			case <-e.ctx.Done():
			}
			return nil
		})
	})
	e.sendRange(s, 0, 2*workers)
	e.expectAll(&started, 0, workers)
	silent(e, loop, moment)
	equal(e, "handlers at work", started.distinct(), workers)
	close(release)
	e.expectAllOnce(&started, 0, 2*workers)
	finish(e, r, loop)
}

func eachByKeyKeepsOrderWithinAKey(e *env) {
	const keys, n = 16, 320
	_, r, s := ends(e, e.work())
	var (
		got    tally
		mu     sync.Mutex
		byKey  [keys][]int
		keyOf  = func(n int) string { return strconv.Itoa(n % keys) }
		beside = func() bool { return got.distinct() > 0 }
	)
	loop := async(func() error {
		return r.EachByKey(4, keyOf, func(_ context.Context, m *bind.Msg[int]) error {
			if m.Value == 0 && !within(patience/2, beside) {
				return bind.Permanent(errJob) // no other key got past a stuck one
			}
			time.Sleep(time.Duration(m.Value%3) * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			byKey[m.Value%keys] = append(byKey[m.Value%keys], m.Value)
			got.add(m.Value)
			return nil
		})
	})
	e.sendRange(s, 0, n)
	e.expectAllOnce(&got, 0, n)
	finish(e, r, loop)
	for key, values := range byKey {
		if !slices.IsSorted(values) {
			e.Errorf("key %d was handled in the order %v", key, values)
		}
	}
}

func eachBatchFillsBatchesAndFlushesTheLast(e *env) {
	const size, n = 50, 120
	c, r, s := ends(e, e.work())
	e.sendRange(s, 0, n)
	sizes := make(chan int, n)
	loop := async(func() error {
		return r.EachBatch(size, slack, func(_ context.Context, batch []*bind.Msg[int]) error {
			sizes <- len(batch)
			return nil
		})
	})
	equal(e, "batch sizes", []int{next(e, sizes), next(e, sizes), next(e, sizes)}, []int{size, size, n - 2*size})
	finish(e, r, loop)
	equal(e, "Stats.Acked", c.Stats().Acked, n)
}

func eachBatchFailsOnlyTheBadRow(e *env) {
	const bad, n = 7, 20
	for name, cause := range map[string]error{"Retried": errJob, "Permanent": bind.Permanent(errJob)} {
		e.run(name, func(e *env) {
			c, r, s := ends(e, e.work(), soon())
			e.sendRange(s, 0, n)
			var stored tally
			loop := async(func() error {
				return r.EachBatch(10, moment, func(_ context.Context, batch []*bind.Msg[int]) error {
					if slices.ContainsFunc(batch, func(m *bind.Msg[int]) bool { return m.Value == bad }) {
						return cause
					}
					for _, m := range batch {
						stored.add(m.Value)
					}
					return nil
				})
			})
			e.failedBodies(c, 1)
			e.expectAll(&stored, 0, bad)
			e.expectAllOnce(&stored, bad+1, n)
			finish(e, r, loop)
			equal(e, "failures", e.failedBodies(c, 1), []string{strconv.Itoa(bad)})
		})
	}
}

func pipeKeepsHeadersAndDerivesIDs(e *env) {
	const n = 10
	header := bind.Header{"Tenant": "acme"}
	source := e.work()
	c, in, s := ends(e, source, soon())
	_, results, out := ends(e, workAt[string](e, newName()))
	loop := async(func() error {
		return bind.Pipe(in, out, 4, func(_ context.Context, m *bind.Msg[int]) (string, error) {
			if m.Value == 3 && m.Attempt == 1 {
				return "", errJob
			}
			return strconv.Itoa(m.Value), nil
		})
	})
	for i := range n {
		e.ok(s.Publish(e.ctx, i, append(headerOptions(header), bind.WithID(fmt.Sprint("job-", i)))...))
	}
	values, ids := map[string]bool{}, map[string]bool{}
	for range n {
		m := next(e, results.C)
		e.expectHeader(m.Header, header)
		values[m.Value], ids[m.ID] = true, true
		m.Ack()
	}
	equal(e, "distinct results and IDs", []int{len(values), len(ids)}, []int{n, n})
	finish(e, in, loop)
	e.ok(out.Flush(e.ctx)) // its goroutine counts each ack, just after making it
	equal(e, "Stats.Acked", c.Stats().Acked, n)
	if e.traits.Dedupes {
		return // the broker would discard the repeat, which is what the ID is for
	}

	in = recv(e, c, source)
	loop = async(func() error {
		return bind.Pipe(in, out, 1, func(context.Context, *bind.Msg[int]) (string, error) { return "again", nil })
	})
	e.ok(s.Publish(e.ctx, 0, bind.WithID("job-0")))
	if id := next(e, results.C).ID; !ids[id] {
		e.Errorf("the same input gave a new ID, %q", id)
	}
	finish(e, in, loop)
}
