package bind_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// The conformance suite checks the promises on every broker. These tests pin what
// takes minutes or days of real time, on a fake clock.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inBubble runs a test on a private broker, whose Orders holds n items.
func inBubble(t *testing.T, n int, test func(*testing.T, context.Context, *chanmq.Conn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		conn := open(t.Context(), slices.Repeat([]string{"tea"}, n)...)
		defer conn.Close()
		test(t, t.Context(), conn)
	})
}

func failures(ctx context.Context, conn *chanmq.Conn, a bind.Address[Order]) (all []*bind.Failure[Order]) {
	for f, err := range bind.Failures(ctx, conn, a) {
		all = append(all, must(f, err))
	}
	return all
}

func TestSchedules(t *testing.T) {
	var day []time.Duration
	for n := range 17 {
		day = append(day, time.Second<<n)
	}
	for name, c := range map[string]struct {
		opts  []bind.RecvOption
		waits []time.Duration
	}{
		"default": {nil, []time.Duration{4 * time.Second, 20 * time.Second, 100 * time.Second}},
		"a day":   {[]bind.RecvOption{bind.WithRetry(bind.Exponential(time.Second, 24*time.Hour))}, append(day, 24*time.Hour)},
		"none":    {[]bind.RecvOption{bind.WithRetry(bind.Delays())}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 1, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
				r := must(bind.Recv(ctx, conn, Orders, c.opts...))
				m := <-r.C
				for i, want := range c.waits {
					start := time.Now()
					m.Retry(errors.New("busy"))
					if m = <-r.C; time.Since(start) != want || m.Attempt != i+2 {
						t.Fatalf("attempt %d came after %v; want %d after %v", m.Attempt, time.Since(start), i+2, want)
					}
				}
				m.Retry(errors.New("busy"))
				synctest.Wait()
				if got := failures(ctx, conn, Orders); len(got) != 1 || got[0].Attempts != len(c.waits)+1 {
					t.Errorf("the failure queue holds %+v", got)
				}
			})
		})
	}
}

func TestAForgottenAckIsWarnedOfAndThenRetried(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
		r := must(bind.Recv(ctx, conn, Orders))
		m, events, start := <-r.C, conn.Events(ctx), time.Now()
		if e := <-events; e.Kind != chanmq.EventWarning || time.Since(start).Round(10*time.Second) != 30*time.Second {
			t.Errorf("after %v: %+v", time.Since(start), e)
		}
		<-m.Context().Done()
		if cause := context.Cause(m.Context()); !errors.Is(cause, chanmq.ErrHeldTooLong) || time.Since(start).Round(10*time.Second) != 10*time.Minute {
			t.Errorf("after %v the context ended with %v", time.Since(start), cause)
		}
		m.Ack()
		if again := <-r.C; again.Attempt != 2 {
			t.Errorf("it came again as attempt %d", again.Attempt)
		}
	})
}

// Time spent waiting for the program is never the message's fault.
func TestWaitingCostsNoAttempt(t *testing.T) {
	const n = 50
	slowly := func(got chan<- Order) func(context.Context, *bind.Msg[Order]) error {
		return func(_ context.Context, m *bind.Msg[Order]) error {
			time.Sleep(time.Minute)
			got <- m.Value
			return nil
		}
	}
	for name, read := range map[string]func(context.Context, *chanmq.Conn, chan<- Order){
		"an absent reader of RecvChan": func(ctx context.Context, conn *chanmq.Conn, got chan<- Order) {
			ch := make(chan Order)
			must(bind.RecvChan(ctx, conn, Orders, ch))
			time.Sleep(time.Hour)
			for range n {
				got <- <-ch
			}
		},
		"slow jobs": func(ctx context.Context, conn *chanmq.Conn, got chan<- Order) {
			check(must(bind.Recv(ctx, conn, Orders)).Each(1, slowly(got)))
		},
		"a long line for one key": func(ctx context.Context, conn *chanmq.Conn, got chan<- Order) {
			check(must(bind.Recv(ctx, conn, Orders)).EachByKey(4, func(o Order) string { return o.Item }, slowly(got)))
		},
		"a batch that does not fill": func(ctx context.Context, conn *chanmq.Conn, got chan<- Order) {
			check(must(bind.Recv(ctx, conn, Orders)).EachBatch(n+1, time.Hour, func(_ context.Context, batch []*bind.Msg[Order]) error {
				for _, m := range batch {
					got <- m.Value
				}
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, n, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
				got := make(chan Order, 2*n)
				go read(ctx, conn, got)
				for want := 1; want <= n; want++ {
					if order := <-got; order.ID != want {
						t.Fatalf("got order %d, want %d", order.ID, want)
					}
				}
				synctest.Wait()
				if s := conn.Stats(); s.Retried != 0 || s.Acked != n {
					t.Errorf("%+v", s)
				}
			})
		})
	}
}

func TestEachByKeyHandsItsLinesBackAtDrain(t *testing.T) {
	inBubble(t, 50, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
		r := must(bind.Recv(ctx, conn, Orders))
		go func() {
			check(r.EachByKey(4, func(o Order) string { return o.Item }, func(context.Context, *bind.Msg[Order]) error {
				time.Sleep(time.Second)
				return nil
			}))
		}()
		time.Sleep(time.Second / 2)
		check(r.Drain(ctx))
		if m := <-must(bind.Recv(ctx, conn, Orders)).C; m.Value.ID != 2 || m.Attempt != 1 {
			t.Errorf("the next receiver got %+v, attempt %d", m.Value, m.Attempt)
		}
	})
}

func TestPipeStopsWithItsSenderAndFailsNothing(t *testing.T) {
	inBubble(t, 10, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
		out := must(bind.Send(ctx, conn, bind.Queue[int]("ids")))
		check(out.Close())
		err := bind.Pipe(must(bind.Recv(ctx, conn, Orders)), out, 2, func(_ context.Context, m *bind.Msg[Order]) (int, error) {
			return m.Value.ID, nil
		})
		if s := conn.Stats(); !errors.Is(err, chanmq.ErrClosed) || s.Retried+s.Acked+s.Failed != 0 {
			t.Errorf("Pipe returned %v, with %+v", err, s)
		}
	})
}

type stuckHandler struct {
	slog.Handler
	release chan struct{}
}

func (h stuckHandler) Enabled(context.Context, slog.Level) bool  { return true }
func (h stuckHandler) WithAttrs([]slog.Attr) slog.Handler        { return h }
func (h stuckHandler) Handle(context.Context, slog.Record) error { <-h.release; return nil }

func TestAStuckLogHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 10_000
		ctx, log := t.Context(), stuckHandler{slog.DiscardHandler, make(chan struct{})}
		defer close(log.release)
		conn := must(chanmq.Open(ctx, "mem://", chanmq.WithLogger(slog.New(log))))
		s, r := must(bind.Send(ctx, conn, Orders)), must(bind.Recv(ctx, conn, Orders))
		for range n {
			s.C <- Order{}
			(<-r.C).Reject(errors.New("no"))
		}
		if err := conn.Close(); err != nil || conn.Stats().Failed != n {
			t.Errorf("Close returned %v, with %+v", err, conn.Stats())
		}
	})
}
