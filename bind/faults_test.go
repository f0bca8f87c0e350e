package bind_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

var quiet = chanmq.WithLogger(slog.New(slog.DiscardHandler))

// withFaults runs a test on a fake clock, with a connection that suffers the
// server's faults and one that does not.
func withFaults(t *testing.T, test func(t *testing.T, server *chanmqtest.Server, faulty, direct *chanmq.Conn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := chanmqtest.Memory(t)
		faulty, direct := must(chanmq.Open(t.Context(), server.URL(), quiet)), must(chanmq.Open(t.Context(), server.DirectURL(), quiet))
		defer faulty.Close()
		defer direct.Close()
		test(t, server, faulty, direct)
	})
}

// spies are a test's functions: subscriptions pass through wrap, and browsers call next.
type spies struct {
	wrap func(adapters.Subscription) adapters.Subscription
	next func(context.Context) error
}

// spied is a broker with spies.
type spied struct {
	adapters.Broker
	spies
}

type spiedConnector struct {
	adapters.Connector
	spies
}

type spiedConn struct {
	adapters.Conn
	spies
}

func (s spied) Connector() (adapters.Connector, error) {
	c, err := s.Broker.Connector()
	return spiedConnector{c, s.spies}, err
}

func (s spiedConnector) Dial(ctx context.Context, notify func(adapters.Notice)) (adapters.Conn, error) {
	c, err := s.Connector.Dial(ctx, notify)
	return spiedConn{c, s.spies}, err
}

func (s spiedConn) Subscribe(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	sub, err := s.Conn.Subscribe(ctx, a)
	if err != nil {
		return nil, err
	}
	return s.wrap(sub), nil
}

func TestIntakeStopsWhileSubscribingAgain(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, _, direct *chanmq.Conn) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		news := bind.Topic[int]("news")
		slowly := func(sub adapters.Subscription) adapters.Subscription { time.Sleep(time.Minute); return sub }
		conn := must(chanmq.OpenBroker(ctx, spied{must(adapters.Parse(server.URL())), spies{wrap: slowly}}, quiet))
		defer conn.Close()
		r := must(bind.Recv(ctx, conn, news))
		server.Cut()
		time.Sleep(time.Second)
		check(must(bind.Send(ctx, direct, news)).Publish(ctx, 1))
		stop()
		if <-r.Done(); r.Err() != nil || conn.Stats().Dropped != 1 {
			t.Errorf("ended with %v and %+v; want the late message reported as dropped", r.Err(), conn.Stats())
		}
	})
}

// counting makes a hand-back count as a delivery, as JetStream does.
type counting struct{ adapters.Subscription }

func (c counting) Settle(ctx context.Context, outcomes []adapters.Outcome) error {
	for i := range outcomes {
		if outcomes[i].Op == adapters.Release {
			outcomes[i].Op = adapters.Requeue
		}
	}
	return c.Subscription.Settle(ctx, outcomes)
}

func TestAHandBackIsNoAttempt(t *testing.T) {
	for name, wrap := range map[string]func(adapters.Subscription) adapters.Subscription{
		"uncounted": func(sub adapters.Subscription) adapters.Subscription { return sub },
		"counted":   func(sub adapters.Subscription) adapters.Subscription { return counting{sub} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				conn := must(chanmq.OpenBroker(ctx, spied{must(adapters.Parse("mem://")), spies{wrap: wrap}}, quiet))
				defer conn.Close()
				check(must(bind.Send(ctx, conn, Orders)).Publish(ctx, Order{}))
				r := must(bind.Recv(ctx, conn, Orders))
				time.Sleep(time.Minute)
				for want := 1; want <= 4; want++ {
					m := <-r.C
					if m.Attempt != want {
						t.Fatalf("attempt %d, want %d", m.Attempt, want)
					}
					m.Retry(errors.New("busy"))
				}
			})
		})
	}
}

func TestAnAbsentReaderDelaysNoMessageForLong(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
		must(bind.Recv(ctx, conn, Orders))
		r, s := must(bind.Recv(ctx, conn, Orders)), must(bind.Send(ctx, conn, Orders))
		for range 20 {
			time.Sleep(time.Second)
			start := time.Now()
			s.C <- Order{}
			if (<-r.C).Ack(); time.Since(start) > 6*time.Second {
				t.Fatalf("a message took %v to reach the free worker", time.Since(start))
			}
		}
	})
}

func TestShutdownOfAPipesSenderFailsNothing(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, direct *chanmq.Conn) {
		ctx := t.Context()
		in, out := must(bind.Recv(ctx, direct, Orders, bind.WithRetry(bind.Delays()))), must(bind.Send(ctx, faulty, bind.Queue[int]("ids")))
		server.Freeze()
		s := must(bind.Send(ctx, direct, Orders))
		for range 50 {
			s.C <- Order{}
		}
		time.AfterFunc(time.Second, func() { _ = faulty.Close() })
		err := bind.Pipe(in, out, 2, func(context.Context, *bind.Msg[Order]) (int, error) { return 1, nil })
		<-in.Done()
		if stats := direct.Stats(); !errors.Is(err, chanmq.ErrClosed) || stats.Failed+stats.Acked != 0 {
			t.Errorf("Pipe returned %v, with %+v", err, stats)
		}
	})
}

func TestAThawDeliversWhatCameMeanwhile(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, direct *chanmq.Conn) {
		r := must(bind.Recv(t.Context(), faulty, Orders))
		synctest.Wait()
		server.Freeze()
		check(must(bind.Send(t.Context(), direct, Orders)).Publish(t.Context(), Order{}))
		server.Thaw()
		if synctest.Wait(); len(r.C) != 1 {
			t.Error("nothing arrived")
		}
	})
}

func TestExpiredRequestsFreeTheirMemoryInAnOutage(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, _ *chanmq.Conn) {
		client := must(bind.Client(t.Context(), faulty, Quotes))
		server.Stop()
		for request, n := strings.Repeat("x", 32<<10), 0; n < 2000; n++ {
			client.Go(t.Context(), request)
			time.Sleep(time.Second)
		}
		var heap runtime.MemStats
		runtime.GC()
		if runtime.ReadMemStats(&heap); heap.HeapAlloc > 32<<20 {
			t.Errorf("the heap holds %d MiB", heap.HeapAlloc>>20)
		}
	})
}

func TestEveryFailedCallAndSendIsCounted(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, direct *chanmq.Conn) {
		ctx, ratio := t.Context(), bind.Service[int, float64]("ratio")
		client, s := must(bind.Client(ctx, faulty, ratio)), must(bind.Send(ctx, faulty, Orders))
		_, nobody := client.Call(ctx, 1)
		responder := must(bind.Serve(ctx, direct, ratio))
		go func() { (<-responder.C).Reply(math.NaN()) }()
		_, unencodable := client.Call(ctx, 2)
		_, late := client.Call(ctx, 3)
		server.Stop()
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		givenUp := s.Publish(soon, Order{})
		if !errors.Is(nobody, chanmq.ErrNoResponders) || !errors.Is(unencodable, chanmq.ErrEncode) ||
			!errors.Is(late, chanmq.ErrTimeout) || !errors.Is(givenUp, context.DeadlineExceeded) {
			t.Errorf("got %v", errors.Join(nobody, unencodable, late, givenUp))
		}
		if caller, callee := faulty.Stats(), direct.Stats(); caller.Unanswered != 2 || caller.Unsent != 1 || callee.Unsent != 1 {
			t.Errorf("the caller counted %+v, and the responder %+v", caller, callee)
		}
	})
}

func TestAForcedDrainAlwaysCountsWhatWasHeld(t *testing.T) {
	for range 50 {
		inBubble(t, 1, func(t *testing.T, ctx context.Context, conn *chanmq.Conn) {
			<-must(bind.Recv(ctx, conn, Orders)).C
			soon, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if err := conn.Drain(soon); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "messages unsettled: 1") {
				t.Fatalf("Drain returned %v", err)
			}
		})
	}
}

func TestRetryOfAPermanentErrorRejects(t *testing.T) {
	m, settlement := chanmqtest.NewMsg(1)
	if m.Retry(bind.Permanent(errors.New("no"))); settlement.Outcome() != chanmqtest.Rejected {
		t.Errorf("%v was %s", m, settlement.Outcome())
	}
}

func TestAResponderIsNamedInItsOutages(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, faulty, direct *chanmq.Conn) {
		responder := must(bind.Serve(t.Context(), faulty, echo))
		call := must(bind.Client(t.Context(), direct, echo)).Go(t.Context(), "tea")
		(<-responder.C).Reply("tea")
		must(call.Wait(t.Context()))

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		events, resumed := faulty.Events(ctx), 0
		server.Cut()
		for e := range events {
			if e.Kind == chanmq.EventResumed && e.Name == "echo" {
				resumed++
			}
		}
		if resumed != 2 {
			t.Errorf("%d resumptions name the service, want one for requests and one for replies", resumed)
		}
	})
}
