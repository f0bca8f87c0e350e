package nsqmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
)

// firstTries is how often Subscribe tries a node that is up before it goes on
// without it. One SUB can fail just because an ephemeral topic is going away.
const firstTries = 3

// A feed is a subscription's link to one source on one nsqd.
type feed struct {
	*link
	node *node
	side bool
	sent []byte // the buffer of the last write; guarded by link.writing

	// Guarded by subscription.mu.
	out         []byte // commands not yet written
	inFlight    int    // arrived and not settled
	ready       int    // the last RDY written
	open        int    // how much of that is unused
	pace        pace
	lastArrival time.Time
	agreed      time.Time // when nsqd answered CLS
	gone        bool
}

func (f *feed) settle(id *nsq.MessageID, op adapters.Op) {
	switch {
	case f.gone:
	case op == adapters.Extend:
		f.out = appendTouch(f.out, id)
	case op == adapters.Ack:
		f.out, f.inFlight = appendFinish(f.out, id), f.inFlight-1
	default:
		f.out, f.inFlight = appendRequeue(f.out, id), f.inFlight-1
	}
}

func isMain(f *feed) bool { return !f.side }

// start follows every node, and returns once those that are up have their feeds.
func (s *subscription) start(ctx context.Context) error {
	nodes, changed := s.conn.snapshot()
	results := make(chan error, len(nodes)*len(s.sources))
	for _, n := range nodes {
		s.join(n, results)
	}
	go s.supervise(nodes, changed)

	var failure error
	for range cap(results) {
		select {
		case err := <-results:
			failure = cmp.Or(failure, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = true
	if s.err == nil && !slices.ContainsFunc(s.feeds, isMain) {
		return cmp.Or(failure, errNoNSQD)
	}
	return s.err
}

// join follows each source on n. Each sends one result, unless results is nil.
func (s *subscription) join(n *node, results chan<- error) {
	for _, src := range s.sources {
		results := results
		report := func(err error) {
			if results != nil {
				results <- err
				results = nil
			}
		}
		s.readers.Go(func() {
			defer report(nil)
			s.follow(n, src, report)
		})
	}
}

// follow keeps a feed open for as long as n is a member. Losing one feed of
// several must not end the subscription, which would void every delivery held.
func (s *subscription) follow(n *node, src source, report func(error)) {
	var err error
	for failures := 1; ; failures++ {
		if !n.up() || failures > firstTries {
			report(err)
		}
		if !s.conn.awaitUp(s.intake, n) {
			return
		}
		var l *link
		if l, err = s.conn.dial(s.intake, n.addr, src); err == nil {
			f := &feed{link: l, node: n, side: src.side, pace: newPace(s.address.Kind, l.rtt)}
			if !s.attach(f) {
				return
			}
			report(nil)
			failures, err = 1, s.read(f)
			s.detach(f, err)
		}
		if src.side && errors.Is(err, adapters.ErrDenied) {
			s.conn.warn(s.address.Name, fmt.Errorf("receiving without retries, which wait in topic %q: %w", src.topic, err))
			return
		}
		if adapters.Permanent(err) {
			s.fail(err)
			return
		}
		if !backoff.Sleep(s.intake, backoff.Delay(failures)) {
			return
		}
	}
}

func (s *subscription) attach(f *feed) bool {
	s.mu.Lock()
	wanted := s.intake.Err() == nil
	if wanted {
		s.feeds = append(slices.Clip(s.feeds), f)
	}
	s.mu.Unlock()
	if !wanted {
		f.close(errClosed)
		return false
	}
	s.sync()
	return true
}

func (s *subscription) detach(f *feed, err error) {
	f.close(err)
	if f.endedCleanly(err) {
		err = nil
	}
	s.mu.Lock()
	f.gone, f.out = true, nil
	if s.stopped && !f.lastArrival.IsZero() {
		s.unconfirmed = cmp.Or(s.unconfirmed, err)
	}
	s.feeds = slices.DeleteFunc(slices.Clone(s.feeds), func(other *feed) bool { return other == f })
	if s.stored {
		s.queue.discard(f) // nsqd delivers them again
	}
	lostReplies := s.address.Kind == adapters.Inbox && f.node.requested.Load()
	fatal := s.started && !f.side && (lostReplies || !slices.ContainsFunc(s.feeds, isMain))
	if fatal {
		s.err = cmp.Or(s.err, err)
	}
	partial, unsettled := s.started && s.err == nil && !s.stopped && !s.drained, f.inFlight
	s.wakeAt(time.Now())
	s.mu.Unlock()
	s.news.Raise()

	switch {
	case fatal:
		s.stopIntake()
	case partial && unsettled > 0:
		s.conn.warn(s.address.Name, fmt.Errorf("%d unsettled messages will be delivered again: %w", unsettled, err))
	case partial && !s.stored && s.address.Kind != adapters.Inbox:
		s.conn.warn(s.address.Name, fmt.Errorf("what is sent through one nsqd is missed until it is back: %w", err))
	}
}

func (s *subscription) fail(err error) {
	s.stopIntake()
	s.mu.Lock()
	s.err = cmp.Or(s.err, err)
	s.mu.Unlock()
	s.news.Raise()
}

// read passes on what f brings, a socket's read at a time, until it ends.
func (s *subscription) read(f *feed) error {
	var in frame
	var batch []delivery
	for {
		err := f.next(&in)
		if err == nil && in.kind == nsq.FrameTypeMessage {
			batch = append(batch, in.delivery)
			in.body = nil
		}
		agreed := err == nil && in.is("CLOSE_WAIT")
		if len(batch) > 0 && (err != nil || agreed || !f.in.ready()) {
			s.arrive(f, batch)
			clear(batch)
			batch = batch[:0]
		}
		switch {
		case err != nil:
			return err
		case agreed:
			s.mu.Lock()
			f.agreed = time.Now()
			s.mu.Unlock()
			s.news.Raise()
		case in.is(heartbeat) && len(batch) == 0:
			batch = nil
		}
	}
}

func (s *subscription) arrive(f *feed, batch []delivery) {
	now := time.Now()
	s.mu.Lock()
	f.pace.arrived(len(batch), f.open, now)
	f.inFlight, f.open, f.lastArrival = f.inFlight+len(batch), f.open-len(batch), now
	for i := range batch {
		s.admit(arrival{delivery: batch[i], feed: f})
	}
	s.watch(f, now)
	overfull := s.overfull()
	s.mu.Unlock()
	s.news.Raise()
	s.sync()
	if overfull {
		s.holdOff(f)
	}
}

func (s *subscription) admit(a arrival) {
	switch {
	case s.stored && s.drained:
		a.feed.settle(&a.id, adapters.Release)
	case s.stored:
		s.queue.push(a)
	default:
		a.feed.settle(&a.id, adapters.Ack)
		if s.queue.len() > 0 && s.queue.bytes+a.cost() > s.conn.MaxPending {
			s.dropped++
		} else if !s.drained {
			s.queue.push(a)
		}
	}
}
