// Package webhook posts alerts about failed, dropped and unsent messages to an
// HTTP endpoint, as JSON or to a DingTalk robot.
//
// The first event is posted at once. Those that follow are summed up in the next
// post, so that there are at most 20 posts a minute and every event is counted.
// A post that fails is logged, and its events go into a later one.
package webhook

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chanmq/chanmq"
)

// maxPause bounds the wait after a failed post.
const maxPause = 10 * time.Minute

// A Notifier posts the events of any number of connections to one endpoint. It
// costs one goroutine and a bounded amount of memory, and a slow or dead endpoint
// never holds up a message.
type Notifier struct {
	cfg    *Config // a pointer, so that printing a Notifier shows no credential
	poster *poster

	mu      sync.Mutex
	pending summary

	wake chan struct{} // pending has gained an event
	stop func()
	done chan struct{}
	err  error // of the last post; set before done closes
}

// New starts a Notifier. It makes no request until there is something to report.
// A bad Config is a [chanmq.ErrInvalidConfig].
func New(cfg Config) (*Notifier, error) {
	cfg, u, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	stopping := make(chan struct{})
	n := &Notifier{
		cfg: &cfg, poster: newPoster(cfg, u),
		wake: make(chan struct{}, 1), stop: sync.OnceFunc(func() { close(stopping) }), done: make(chan struct{}),
	}
	go func() {
		defer close(n.done)
		n.run(stopping)
		_, n.err = n.flush()
	}()
	return n, nil
}

// Hooks returns what to give [chanmq.WithHooks].
func (n *Notifier) Hooks() chanmq.Hooks { return chanmq.Hooks{Event: n.record} }

// Close posts what is still unreported and stops the Notifier, within 10 s. If
// that post fails, the error says how many events were never reported. Close the
// connections first, since later events are not posted.
func (n *Notifier) Close() error {
	n.stop()
	<-n.done
	return n.err
}

func (n *Notifier) record(e chanmq.Event) {
	if !slices.Contains(n.cfg.Kinds, e.Kind) {
		return
	}
	n.mu.Lock()
	n.pending.add(tallyOf(e, n.cfg.IncludeBody))
	n.mu.Unlock()
	n.signal()
}

func (n *Notifier) signal() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// run posts until stopping closes. It counts each wait from the end of a post, so
// that the endpoint sees the interval however long a request takes to reach it.
func (n *Notifier) run(stopping <-chan struct{}) {
	var backoff time.Duration
	for {
		select {
		case <-n.wake:
		case <-stopping:
			return
		}
		if n.idle() { // the last post took the event that signalled, so no wait is owed
			continue
		}
		asked, err := n.flush()
		if err == nil {
			backoff = 0
		} else {
			backoff = min(max(2*backoff, n.cfg.Interval, asked), maxPause)
			n.cfg.Logger.Error("chanmq: an alert was not posted, and will be tried again", "error", err)
		}
		select {
		case <-time.After(max(backoff, n.cfg.Interval)):
		case <-stopping:
			return
		}
	}
}

func (n *Notifier) idle() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.pending) == 0
}

// flush posts what is pending, and puts it back if that fails.
func (n *Notifier) flush() (pause time.Duration, err error) {
	n.mu.Lock()
	batch := n.pending
	n.pending = nil
	n.mu.Unlock()
	if len(batch) == 0 {
		return 0, nil
	}
	if pause, err = n.poster.post(batch.report(n.cfg.Title)); err == nil {
		return 0, nil
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	for _, newer := range n.pending {
		batch.add(newer)
	}
	n.pending = batch
	n.signal()
	return pause, fmt.Errorf("%v: %d unreported: %w", n.cfg, batch.total(), err)
}
