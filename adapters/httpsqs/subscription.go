package httpsqs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// A subscription is where the engine and a receiver's goroutine meet.
type subscription struct {
	receiver *receiver
	cancel   context.CancelFunc
	exited   chan struct{}
	wake     wakeup.Signal // for the receiver
	arrived  wakeup.Signal // for Receive

	mu       sync.Mutex
	window   int
	outcomes []adapters.Outcome
	ready    []adapters.Message
	head     int // of ready
	stopped  bool
	closing  bool
	err      error
}

func subscribe(ctx context.Context, c *conn, name string, shared bool) (adapters.Subscription, error) {
	q, err := c.openQueue(ctx, name, shared)
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(c.life)
	s := &subscription{
		receiver: newReceiver(q), cancel: cancel, exited: make(chan struct{}),
		wake: wakeup.NewSignal(), arrived: wakeup.NewSignal(),
	}
	go s.run(life)
	return s, nil
}

func (s *subscription) run(ctx context.Context) {
	defer close(s.exited)
	var outcomes []adapters.Outcome
	for {
		s.mu.Lock()
		outcomes, s.outcomes = s.outcomes, outcomes[:0]
		window, stopped, closing := s.window, s.stopped, s.closing
		s.mu.Unlock()

		s.receiver.settle(outcomes)
		if closing {
			return
		}
		if stopped {
			window = 0
			s.receiver.giveWay()
		}
		messages, pause, err := s.receiver.step(ctx, window)
		if len(messages) > 0 || err != nil {
			s.post(messages, err)
		}
		if err != nil {
			return
		}
		if pause > busyFor {
			outcomes = nil
			s.trim()
		}
		if pause > 0 {
			s.receiver.sleep(ctx, pause, s.wake)
		}
	}
}

// trim frees the buffer that a burst has grown.
func (s *subscription) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.head == len(s.ready) {
		s.ready, s.head = nil, 0
	}
}

// post hands messages to Receive. Those that come after Stop stay unsettled, and
// go back at Close.
func (s *subscription) post(messages []adapters.Message, err error) {
	s.mu.Lock()
	if s.err = err; !s.stopped && err == nil {
		if s.head > len(s.ready)/2 {
			n := copy(s.ready, s.ready[s.head:])
			clear(s.ready[n:])
			s.ready, s.head = s.ready[:n], 0
		}
		s.ready = append(s.ready, messages...)
	}
	s.mu.Unlock()
	clear(messages)
	s.arrived.Raise()
}

func (s *subscription) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		s.mu.Lock()
		n := copy(buf, s.ready[s.head:])
		clear(s.ready[s.head : s.head+n])
		s.head += n
		stopped, err := s.stopped, s.err
		s.mu.Unlock()
		switch {
		case err != nil:
			clear(buf[:n])
			return 0, err
		case n > 0:
			return n, nil
		case stopped:
			return 0, io.EOF
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// tell makes a change for the receiver to see, and returns its error if it has failed.
func (s *subscription) tell(change func()) error {
	s.mu.Lock()
	change()
	err := s.err
	s.mu.Unlock()
	s.wake.Raise()
	return err
}

func (s *subscription) SetWindow(_ context.Context, n int) error {
	return s.tell(func() { s.window = n })
}

func (s *subscription) Settle(_ context.Context, outcomes []adapters.Outcome) error {
	return s.tell(func() { s.outcomes = append(s.outcomes, outcomes...) })
}

func (s *subscription) Stop(context.Context) error {
	defer s.arrived.Raise()
	return s.tell(func() { s.stopped = true })
}

func (*subscription) Lease() time.Duration { return 0 }

func (s *subscription) Close(ctx context.Context) error {
	defer s.cancel()
	defer context.AfterFunc(ctx, s.cancel)()
	_ = s.tell(func() { s.closing = true })
	<-s.exited

	r := s.receiver
	c := r.conn
	defer c.closeQueue(r.queue)
	r.settle(s.outcomes)
	r.releaseAll()
	err := context.Cause(c.life)
	switch {
	case err != nil:
	case errors.Is(s.err, os.ErrDeadlineExceeded): // a silent server is not waited for twice
		err = s.err
	default:
		err = r.settleUp(ctx)
	}
	if err != nil && len(r.owed) > 0 {
		return fmt.Errorf("%d messages taken from queue %q could not be put back yet: %w", len(r.owed), r.name, err)
	}
	return err
}
