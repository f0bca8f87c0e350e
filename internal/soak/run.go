package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/faultproxy"
	"github.com/chanmq/chanmq/internal/servers"
)

// patience is how long a run may make no progress. It outlasts every broker's leases and redelivery timers.
const patience = 4 * time.Minute

// run is one soak of one broker.
type run struct {
	plan
	broker broker
	server servers.Server
	proxy  *faultproxy.Proxy
	book   *ledger
	dice   *rand.Rand
	fail   context.CancelCauseFunc

	sender, survivor *child   // never killed, so their trends mean something
	victims          []*child // workers that are killed and replaced
	caused           [faultKinds]int
	faultsDone       atomic.Int64
}

func soak(ctx context.Context, b broker, p plan) (err error) {
	r := &run{plan: p, broker: b, book: newLedger(p.messages), dice: rand.New(rand.NewPCG(p.seed, 0))}
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if r.server, err = b.start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.server.Close()) }()
	if r.proxy, err = faultproxy.New(r.server.Addr()); err != nil {
		return err
	}
	defer r.proxy.Close()

	defer func() {
		for _, c := range r.children() {
			c.kill()
		}
	}()
	if err := r.hire(); err != nil {
		return err
	}
	start := time.Now()
	err = r.stress(ctx)
	sending := time.Since(start)
	r.sender.trend.end()
	r.survivor.trend.end()
	if err == nil {
		err = r.collect(ctx)
	}
	if ctx.Err() == nil {
		for _, c := range r.children() {
			err = errors.Join(err, c.dismiss())
		}
	}
	if err == nil {
		// Earlier looks prove nothing about the end: a look or a drain may have lost a job since, or failed another.
		r.book.forgetParked()
		err = r.collect(ctx)
	}
	if ctx.Err() != nil { // jobs are still on their way, so the ledger proves nothing
		return fmt.Errorf("after %d faults: %w", r.faultsDone.Load(), context.Cause(ctx))
	}
	return errors.Join(err, r.report(sending, time.Since(start)))
}

func (r *run) children() []*child {
	var all []*child
	for _, c := range append([]*child{r.sender, r.survivor}, r.victims...) {
		if c != nil {
			all = append(all, c)
		}
	}
	return all
}

func (r *run) hire() (err error) {
	if r.sender, err = r.spawn(role{Name: "sender", Sends: true}); err != nil {
		return err
	}
	if r.survivor, err = r.spawn(role{Name: "worker", Queue: 0}); err != nil {
		return err
	}
	for queue := range queues {
		if r.broker.oneReceiver && queue == r.survivor.role.Queue {
			continue
		}
		victim, err := r.spawn(role{Name: fmt.Sprint("victim ", queue), Queue: queue})
		if err != nil {
			return err
		}
		r.victims = append(r.victims, victim)
	}
	return nil
}

func (r *run) spawn(as role) (*child, error) {
	as.URL, as.Seed, as.Verbose = r.broker.urlPrefix+r.proxy.Addr(), r.dice.Uint64(), r.verbose
	return spawn(as, r.book, r.fail)
}

// stress returns once every fault has been caused and every job confirmed.
func (r *run) stress(ctx context.Context) error {
	var pacer sync.WaitGroup
	defer pacer.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pacer.Go(func() {
		for start := time.Now(); sleep(ctx, 10*time.Millisecond) == nil; {
			_, _ = fmt.Fprintln(r.sender.stdin, r.allowance(time.Since(start), int(r.faultsDone.Load())))
		}
	})

	for i, f := range r.deal(r.dice) {
		// Waiting for a delivery too keeps a string of faults from landing on workers that have not reconnected.
		before := r.book.tally()
		due := func(t tally) bool {
			return t.confirmed >= r.dueAt(i+1) && (t.deliveries > before.deliveries || t.received() >= t.confirmed-t.rejected)
		}
		if err := r.await(ctx, due); err != nil {
			return err
		}
		if r.verbose {
			slog.Info("fault", "number", i+1, "kind", f, "confirmed", r.book.tally().confirmed)
		}
		if err := r.cause(ctx, f); err != nil {
			return err
		}
		r.caused[f]++
		r.faultsDone.Add(1)
	}
	return r.await(ctx, func(t tally) bool { return t.confirmed == r.messages })
}

func (r *run) cause(ctx context.Context, f fault) error {
	switch f {
	case cut:
		r.proxy.Cut()
	case freeze, freezeThenCut:
		r.proxy.Freeze()
		defer r.proxy.Thaw()
		if f == freezeThenCut {
			defer r.proxy.Cut()
		}
		return sleep(ctx, time.Duration(100+r.dice.IntN(1200))*time.Millisecond)
	case restart:
		overdue := time.AfterFunc(servers.NSQDStopGrace, r.proxy.Cut) // harmless on the other brokers
		err := r.server.Stop()
		overdue.Stop()
		return errors.Join(err, r.server.Start())
	case kill:
		i := r.dice.IntN(len(r.victims))
		r.victims[i].kill()
		successor, err := r.spawn(r.victims[i].role)
		if err != nil {
			return err
		}
		r.victims[i] = successor
	}
	return nil
}

// await returns once the ledger is as wanted.
func (r *run) await(ctx context.Context, wanted func(tally) bool) error {
	return r.poll(ctx, 5*time.Millisecond, func() (bool, error) { return wanted(r.book.tally()), nil })
}

// poll calls try until it is done, and fails if the ledger stands still for too long.
func (r *run) poll(ctx context.Context, pause time.Duration, try func() (done bool, err error)) error {
	last, moved := r.book.tally(), time.Now()
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		if now := r.book.tally(); now != last {
			last, moved = now, time.Now()
		} else if time.Since(moved) > patience {
			return fmt.Errorf("nothing moved for %v", patience)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// collect lets the workers finish, looking through the failure queues until every job is accounted for. It makes at
// least one look, and cuts none short.
func (r *run) collect(ctx context.Context) error {
	conn, err := chanmq.Open(ctx, r.broker.urlPrefix+r.server.Addr(), chanmq.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	defer conn.Close()
	return r.poll(ctx, time.Second, func() (bool, error) {
		look, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := r.browse(look, conn); err != nil {
			return false, fmt.Errorf("look through the failure queues: %w", err)
		}
		return r.book.tally().received() == r.messages, nil
	})
}

func (r *run) browse(ctx context.Context, conn *chanmq.Conn) error {
	for _, queue := range queues {
		for failure, err := range bind.Failures(ctx, conn, queue) {
			if err == nil {
				err = errors.Join(failure.Err, failure.Value.check(), r.book.record(parked, failure.Value.N))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
