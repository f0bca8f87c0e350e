package nsqmq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/slots"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// lastWord is how long Close listens to a busy link after nsqd agreed to stop:
// a message that was being sent at that moment follows the agreement.
const lastWord = 25 * time.Millisecond

// A subscription merges one feed for each source on each nsqd. Its goroutines
// are a reader for each feed, and one supervisor for joining nodes and timers.
type subscription struct {
	conn    *conn
	address adapters.Address
	sources []source
	stored  bool // otherwise messages are finished as they arrive

	intake     context.Context // ends at Stop
	stopIntake context.CancelFunc
	closed     chan struct{}
	readers    sync.WaitGroup
	supervised chan struct{}
	news       wakeup.Signal // for Receive, and then for Close
	unpacker   unpacker      // Receive's own

	mu      sync.Mutex
	feeds   []*feed // replaced, never changed in place
	queue   queue   // arrived and not yet received
	held    slots.Table[ticket]
	serial  uint64
	dropped int // not yet reported
	flow

	started bool // Subscribe has returned
	stopped bool
	drained bool // Receive will return nothing more
	err     error

	unconfirmed error // why some nsqd may not have read the last outcomes
}

// A ticket is what settles a delivery that was received.
type ticket struct {
	feed   *feed
	id     nsq.MessageID
	serial uint64 // of its arrival
}

func (c *conn) Subscribe(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	if err := checkAddress(a); err != nil {
		return nil, err
	}
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	s := &subscription{
		conn: c, address: a, sources: c.sources(a), stored: isStored(a),
		closed: make(chan struct{}), supervised: make(chan struct{}), news: wakeup.NewSignal(),
	}
	s.intake, s.stopIntake = context.WithCancel(c.life)
	s.timer = time.NewTimer(time.Hour)
	s.timer.Stop()
	if err := s.start(ctx); err != nil {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_ = s.Close(ended) // nothing was received
		return nil, err
	}
	return s, nil
}

func (s *subscription) SetWindow(_ context.Context, n int) error {
	s.mu.Lock()
	s.yielding = n == 0 || s.yielding && n <= s.window
	s.window = n
	s.progressed()
	err := s.err
	s.mu.Unlock()
	s.sync()
	return err
}

func (s *subscription) Settle(_ context.Context, outcomes []adapters.Outcome) error {
	s.mu.Lock()
	before := s.held.Len()
	for i := range outcomes {
		s.settle(outcomes[i].Token.Seq, outcomes[i].Op)
	}
	if s.held.Len() < before {
		s.progressed()
	}
	err := s.err
	s.mu.Unlock()
	s.sync()
	return err
}

// settle queues an outcome on the feed that its delivery came by. If that feed
// is gone nothing is sent, and nsqd delivers the message again.
func (s *subscription) settle(seq uint64, op adapters.Op) {
	t := s.held.Get(seq)
	if op != adapters.Extend {
		s.held.Remove(seq)
		s.yielding = op == adapters.Release
	}
	t.feed.settle(&t.id, op)
}

func (s *subscription) Lease() time.Duration {
	if !s.stored {
		return 0
	}
	return s.conn.MsgTimeout
}

func (s *subscription) Stop(context.Context) error {
	s.stopIntake()
	s.mu.Lock()
	if !s.stopped {
		s.stopped = true
		for _, f := range s.feeds {
			f.out = append(f.out, startClose...)
		}
	}
	s.mu.Unlock()
	s.news.Raise()
	s.sync()
	return nil
}

// quiet reports whether every nsqd has agreed to send no more.
func (s *subscription) quiet() bool {
	return s.stopped && !slices.ContainsFunc(s.feeds, func(f *feed) bool { return f.agreed.IsZero() })
}

func (s *subscription) Close(ctx context.Context) error {
	s.stopIntake()
	close(s.closed)
	<-s.supervised

	s.mu.Lock()
	s.drained = true
	feeds := s.feeds
	s.mu.Unlock()
	for _, f := range feeds {
		defer f.bound(ctx)()
	}
	if s.stored {
		s.handBack(ctx)
	}
	for _, f := range feeds {
		f.closeWrite()
	}
	s.readers.Wait()
	s.timer.Stop()
	s.reportDrops()

	if !s.stored {
		return nil
	}
	return cmp.Or(s.err, s.unconfirmed)
}

// handBack requeues everything unsettled, which nsqd would otherwise keep for
// us until its lease ran out. It ends early if ctx cuts the feeds.
func (s *subscription) handBack(ctx context.Context) {
	_ = s.Stop(ctx) // never fails
	s.mu.Lock()
	for _, t := range slices.SortedFunc(s.held.All(), func(a, b ticket) int { return cmp.Compare(a.serial, b.serial) }) {
		t.feed.settle(&t.id, adapters.Release)
	}
	s.held = slots.Table[ticket]{}
	s.requeueWaiting()
	for !s.quiet() {
		s.mu.Unlock()
		<-s.news
		s.mu.Lock()
	}
	var wait time.Duration
	for _, f := range s.feeds {
		if f.agreed.Sub(f.lastArrival) < time.Second {
			wait = max(wait, lastWord-time.Since(f.agreed))
		}
	}
	s.mu.Unlock()
	s.sync()
	if wait > 0 {
		backoff.Sleep(ctx, wait)
	}
}

var errOverflow = errors.New("the reader is too slow for a channel that stores nothing; use a Group, or raise Config.MaxPending")

func (s *subscription) reportDrops() {
	s.mu.Lock()
	n := s.dropped
	s.dropped = 0
	s.mu.Unlock()
	if n > 0 && s.conn.life.Err() == nil {
		s.conn.notify(adapters.Notice{Kind: adapters.Dropped, Name: s.address.Name, Count: n, Err: errOverflow})
	}
}
