package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/wakeup"
)

var errFuturesFull = errors.New("requests wait because Futures is full; read from it")

// ClientConfig describes a Client.
type ClientConfig[T any] struct {
	Address     adapters.Address
	Traits      adapters.Traits
	MaxInFlight int
	Timeout     time.Duration
	Source      <-chan T

	// Begin makes the call for a value from Source, and fills m, whose Body it
	// may reuse. If it returns no call, it has dealt with the value itself.
	Begin func(m *adapters.Message, v T) *Call

	// Room reports whether there is a place for the next value's future.
	Room func() bool

	// Finish is called once every call has ended, with Err set.
	Finish func()
}

// A Client matches replies to requests, with one subscription and one timer.
type Client[T any] struct {
	*Binding
	cfg     ClientConfig[T]
	out     *outbox[struct{}]
	table   callTable
	intake  *intake[T]
	scratch adapters.Message // the intake's, like the next three
	polling *time.Timer
	poll    time.Duration
	stalled bool

	answered chan struct{} // closed once no call is pending or can be made
	quit     wakeup.Signal
}

// Request starts a Client and returns once it can receive replies.
func Request[T any](ctx context.Context, c *Conn, cfg ClientConfig[T]) (*Client[T], error) {
	cl := &Client[T]{cfg: cfg, answered: make(chan struct{}), quit: wakeup.NewSignal()}
	cl.Binding = newBinding(c, cfg.Address, cl)
	cl.out = newOutbox[struct{}](cl.session, cfg.Traits, cfg.MaxInFlight)
	cl.table = callTable{
		client: cl.Binding, calls: map[uint64]*Call{}, alarm: newAlarm(), limit: cfg.MaxInFlight, empty: wakeup.NewSignal(),
	}
	cl.intake = newIntake(cfg.Source, cl.accept, cl.full)
	if err := cl.start(ctx, awaitReplies, cl.run); err != nil {
		return nil, err
	}
	return cl, nil
}

// run keeps time for the calls until the last has ended.
func (cl *Client[T]) run() {
	var wg sync.WaitGroup
	wg.Go(func() {
		cl.intake.run()
		cl.table.close()
		if cl.polling != nil {
			cl.polling.Stop()
		}
	})
	wg.Go(func() {
		err := cl.sustain(cl.conn.sending, cl.serve)
		cl.fail(err)
		if cl.ctx.Err() != nil {
			open := int(cl.table.open.Load())
			cl.forced(open, fmt.Sprintf("calls unanswered: %d", open))
		}
		cl.cutOff(cl.cause(err))
		cl.out.abandon(cl.cause(err))
	})
	for !cl.table.finished() {
		select {
		case <-cl.table.alarm.C:
			expired, repeats := cl.table.expire(cl.conn.now())
			if expired {
				cl.out.purge()
			}
			for _, r := range repeats {
				cl.post(r.call, r.request)
			}
		case <-cl.table.empty:
		case <-cl.quit:
			cl.cutOff(ErrClosed)
		}
	}
	cl.table.alarm.Stop()
	close(cl.answered)
	cl.out.close()
	wg.Wait()
	cl.cfg.Finish()
}

// cutOff takes no more calls, and fails those that are pending.
func (cl *Client[T]) cutOff(cause error) {
	cl.intake.stop()
	cl.table.close()
	cl.table.failIf(func(*Call) bool { return true }, cause)
}

// Limit returns n, or limit if that is lower and not 0.
func Limit[N int | time.Duration](n, limit N) N {
	if limit > 0 {
		return min(n, limit)
	}
	return n
}

// Start waits for room and sends a request, whose body is copied. Unless it
// fails, the call's Answerer hears of the outcome.
func (cl *Client[T]) Start(ctx context.Context, c *Call, m *adapters.Message) error {
	now := cl.conn.now()
	c.deadline = agenda.After(now, cl.cfg.Timeout)
	if deadline, ok := ctx.Deadline(); ok {
		c.deadline = min(c.deadline, deadline.Sub(cl.conn.epoch))
	}
	err := ctx.Err()
	if err == nil && cl.crowded() != nil {
		ctx, cancel := context.WithTimeout(ctx, c.deadline-now)
		err = await(ctx, cl.crowded)
		cancel()
		now = cl.conn.now()
	}
	if err == nil {
		_, err = cl.send(ctx, c, m, now)
	}
	if err = CallError(err); err != nil {
		return cl.Refused(err)
	}
	return nil
}

// CallError turns the end of a caller's deadline into ErrTimeout.
func CallError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return ErrTimeout
	}
	return err
}

func (cl *Client[T]) send(ctx context.Context, c *Call, m *adapters.Message, now time.Duration) (room bool, err error) {
	c.done = cl.out.observe(ctx, m)
	if room, err = cl.table.add(c, now); err != nil {
		if c.done != nil {
			c.done(err)
		}
		return room, err
	}
	m.CorrelationID = strconv.FormatUint(c.id, idBase)
	return cl.post(c, m) && room, nil
}

func (cl *Client[T]) post(c *Call, m *adapters.Message) (room bool) {
	room, err := cl.out.post(m, entry[struct{}]{waiter: (*callWaiter)(c)})
	if err != nil {
		c.Cancel(err)
	}
	return room
}

func (cl *Client[T]) accept(v T) bool {
	m := &cl.scratch
	*m = adapters.Message{Body: reusable(m.Body)}
	room := true
	if c := cl.cfg.Begin(m, v); c != nil {
		now := cl.conn.now()
		c.deadline = agenda.After(now, cl.cfg.Timeout)
		var err error
		if room, err = cl.send(context.Background(), c, m, now); err != nil {
			c.Answerer.End(cl.wrap(err))
		}
	}
	return room && cl.cfg.Room()
}

func (cl *Client[T]) crowded() <-chan struct{} {
	if full := cl.table.full(); full != nil {
		return full
	}
	return cl.out.full()
}

// full polls while there is no place for a future, since a channel cannot be
// waited on for room without sending to it.
func (cl *Client[T]) full(bool) <-chan struct{} {
	if cl.cfg.Room() {
		if cl.stalled {
			cl.emit(Event{Kind: Unblocked})
		}
		cl.poll, cl.stalled = 0, false
		return cl.crowded()
	}
	if cl.poll = min(max(2*cl.poll, minPoll/4), maxPoll); cl.poll == maxPoll && !cl.stalled {
		cl.stalled = true
		cl.emit(Event{Kind: Blocked, Err: errFuturesFull})
	}
	later := make(chan struct{})
	cl.polling = time.AfterFunc(cl.poll, func() { close(later) })
	return later
}

// Refused reports a request that could not be made, and returns the caller's error.
func (cl *Client[T]) Refused(err error) error {
	cl.emit(Event{Kind: Unsent, Count: 1, Err: err})
	return cl.wrap(err)
}

// Warn reports a reply that could not be used.
func (cl *Client[T]) Warn(err error) { cl.emit(Event{Kind: Warning, Err: err}) }

func (cl *Client[T]) flush(ctx context.Context) error {
	err := cl.intake.sync(ctx)
	if err == nil {
		err = cl.out.flush(ctx)
	}
	return cl.wrap(err)
}

func (*Client[T]) owed() error { return nil }

func (cl *Client[T]) advance(s stage) <-chan struct{} {
	switch {
	case s == awaitReplies:
		cl.intake.stop()
		return cl.answered
	case s > awaitReplies:
		cl.quit.Raise()
		return cl.done
	default:
		return nil
	}
}
