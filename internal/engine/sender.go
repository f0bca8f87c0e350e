package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chanmq/chanmq/adapters"
)

// maxUnsent is how many values may wait to be taken back before the channel blocks.
const maxUnsent = 1024

// Returned converts to bind.Unsent.
type Returned[T any] struct {
	Value T
	Err   error
}

// SenderConfig describes a Sender.
type SenderConfig[T any] struct {
	Address     adapters.Address
	Traits      adapters.Traits
	MaxInFlight int
	Source      <-chan T

	// Encode fills m for a value from Source. It may reuse m.Body.
	Encode func(m *adapters.Message, v T) error

	// Report makes the error that carries unsent values.
	Report func([]Returned[T]) error
}

// A Sender accounts for every value that it takes.
type Sender[T any] struct {
	*Binding
	cfg     SenderConfig[T]
	out     *outbox[T]
	intake  *intake[T]
	scratch adapters.Message // the intake's

	piled  atomic.Bool
	mu     sync.Mutex
	unsent []Returned[T]
	taken  gate
}

// Send starts a Sender and returns once its address is declared.
func Send[T any](ctx context.Context, c *Conn, cfg SenderConfig[T]) (*Sender[T], error) {
	s := &Sender[T]{cfg: cfg}
	s.Binding = newBinding(c, cfg.Address, s)
	s.out = newOutbox[T](s.session, cfg.Traits, cfg.MaxInFlight)
	s.out.handBack = s.handBack
	s.intake = newIntake(cfg.Source, s.accept, s.full)
	if err := s.start(ctx, finishSends, s.run); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sender[T]) run() {
	var reader sync.WaitGroup
	reader.Go(func() {
		// Until the binding is ready it may yet fail, and the values are not ours.
		select {
		case <-s.ready:
		case <-s.intake.stopped:
		}
		if s.wasReady() {
			s.intake.run()
		}
		s.out.close()
	})
	s.fail(s.out.run())
	s.intake.stop()
	reader.Wait()
	if s.ctx.Err() != nil {
		s.forced(0, "") // owed has the values
	}
}

func (s *Sender[T]) accept(v T) bool {
	m := &s.scratch
	*m = adapters.Message{Body: reusable(m.Body)}
	e := entry[T]{value: v, owed: true}
	room, err := true, s.cfg.Encode(m, v)
	if err == nil {
		e.done = s.out.observe(context.Background(), m)
		room, err = s.out.post(m, e)
	}
	if err != nil {
		s.Refused(err)
		s.out.conclude(m, &e, err)
	}
	return room && !s.piled.Load()
}

// reusable empties a buffer, or lets it go if it is too large to keep idle.
func reusable(buf []byte) []byte {
	if cap(buf) > 1<<20 {
		return nil
	}
	return buf[:0]
}

func (s *Sender[T]) full(urgent bool) <-chan struct{} {
	s.mu.Lock()
	if s.piled.Load() && !urgent {
		defer s.mu.Unlock()
		return s.taken.wait()
	}
	s.mu.Unlock()
	return s.out.full()
}

func (s *Sender[T]) handBack(v T, err error) {
	s.mu.Lock()
	s.unsent = append(s.unsent, Returned[T]{v, err})
	piled := len(s.unsent) >= maxUnsent && !s.piled.Swap(true)
	s.mu.Unlock()
	if piled && s.ctx.Err() == nil {
		s.emit(Event{Kind: Blocked, Err: fmt.Errorf("%d unsent values have piled up; call TakeUnsent", maxUnsent)})
	}
}

// Refused reports a value that never reached the outbox.
func (s *Sender[T]) Refused(err error) { s.emit(Event{Kind: Unsent, Count: 1, Err: err}) }

// Observe shows m to the Send hook, and returns what to tell the outcome, or nil.
func (s *Sender[T]) Observe(ctx context.Context, m *adapters.Message) func(error) {
	return s.out.observe(ctx, m)
}

// Put waits for room and queues a message, whose outcome goes to w unless Put fails.
func (s *Sender[T]) Put(ctx context.Context, m *adapters.Message, v T, w Waiter) error {
	return s.out.put(ctx, m, entry[T]{value: v, waiter: w})
}

// TakeUnsent returns and forgets the values that were handed back.
func (s *Sender[T]) TakeUnsent() []Returned[T] {
	ended := s.ended()
	s.mu.Lock()
	unsent, piled := s.unsent, s.piled.Swap(false)
	s.unsent = nil
	s.taken.open()
	s.mu.Unlock()
	switch {
	case ended:
		s.conn.forget(s.Binding)
	case piled:
		s.emit(Event{Kind: Unblocked})
	}
	return unsent
}

// Flush waits for everything sent so far, and reports what was handed back.
func (s *Sender[T]) Flush(ctx context.Context) error { return s.flush(ctx) }

func (s *Sender[T]) flush(ctx context.Context) error {
	var err error
	if s.wasReady() {
		if err = s.intake.sync(ctx); err == nil {
			err = s.out.flush(ctx)
		}
	}
	if err != nil {
		err = s.wrap(fmt.Errorf("flush: %w", err))
	}
	return join(err, s.owed())
}

func (s *Sender[T]) owed() error {
	s.mu.Lock()
	unsent := slices.Clone(s.unsent)
	s.mu.Unlock()
	if len(unsent) == 0 {
		return nil
	}
	return s.cfg.Report(unsent)
}

func (s *Sender[T]) advance(st stage) <-chan struct{} {
	if st < finishSends {
		return nil
	}
	s.intake.stop()
	return s.done
}

// Stopped says why the sender takes no more values, or is nil while it does.
func (s *Sender[T]) Stopped() error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	return s.out.shut
}
