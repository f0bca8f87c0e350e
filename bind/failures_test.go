package bind_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

// A scriptedBrowser is a browser whose Next is a test's.
type scriptedBrowser struct {
	adapters.Browser
	next func(context.Context) error
}

func (b scriptedBrowser) Next(ctx context.Context) (adapters.Message, error) {
	return adapters.Message{}, b.next(ctx)
}

func (s spiedConn) Browse(ctx context.Context, a adapters.Address) (adapters.Browser, error) {
	b, err := s.Conn.Browse(ctx, a)
	return scriptedBrowser{b, s.next}, err
}

// walkWith returns the error that ends a walk whose adapter calls next.
func walkWith(ctx context.Context, server *chanmqtest.Server, next func(context.Context) error) (err error) {
	conn := must(chanmq.OpenBroker(ctx, spied{must(adapters.Parse(server.URL())), spies{next: next}}, quiet))
	defer conn.Close()
	for _, err = range bind.Failures(ctx, conn, bind.Queue[int]("jobs")) {
		if err != nil {
			break
		}
	}
	return err
}

func untilEnded(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// Programs take context.Canceled for their own shutdown, and ignore it.
func TestCutDuringAWalkIsNoCancellation(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, _, _ *chanmq.Conn) {
		time.AfterFunc(time.Second, server.Cut)
		err := walkWith(t.Context(), server, untilEnded)
		if err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "the connection was lost") {
			t.Errorf("the walk ended with %v", err)
		}
	})
}

func TestDeadlineEndsAWalk(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, _, _ *chanmq.Conn) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := walkWith(ctx, server, untilEnded); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the walk ended with %v", err)
		}
	})
}

func TestAdaptersPanicInAWalkIsNoHang(t *testing.T) {
	withFaults(t, func(t *testing.T, server *chanmqtest.Server, _, _ *chanmq.Conn) {
		defer func() {
			if p := recover(); p != "a bug" {
				t.Errorf("recovered %v", p)
			}
		}()
		_ = walkWith(t.Context(), server, func(context.Context) error { panic("a bug") })
	})
}
