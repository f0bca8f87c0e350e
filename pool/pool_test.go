package pool_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq/pool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	errDown     = errors.New("down")
	errPassword = errors.New("wrong password")
)

type link struct {
	broken         chan struct{}
	closed, forced atomic.Int32
}

// A network is what a test's pool dials.
type network struct {
	*pool.Pool[*link]
	t     *testing.T
	fault atomic.Pointer[error]
	hang  atomic.Bool
	dials atomic.Int32
}

func inPool(t *testing.T, size int, test func(*testing.T, *network)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := &network{t: t}
		var err error
		n.Pool, err = pool.New(pool.Config[*link]{
			Size: size,
			Dial: func(ctx context.Context) (*link, error) {
				n.dials.Add(1)
				if n.hang.Load() {
					<-ctx.Done()
					return nil, ctx.Err()
				}
				if fault := n.fault.Load(); fault != nil {
					return nil, *fault
				}
				return &link{broken: make(chan struct{})}, nil
			},
			Watch: func(ctx context.Context, l *link) error {
				select {
				case <-l.broken:
				case <-ctx.Done():
				}
				return errDown
			},
			Close: func(ctx context.Context, l *link) error {
				l.closed.Add(1)
				if ctx.Err() != nil {
					l.forced.Add(1)
				}
				return nil
			},
			Permanent: func(err error) bool { return errors.Is(err, errPassword) },
		})
		if err != nil {
			t.Fatal(err)
		}
		defer n.Close()
		test(t, n)
	})
}

func (n *network) get() *pool.Handle[*link] {
	h, err := n.Get(n.t.Context())
	if err != nil {
		n.t.Errorf("Get: %v", err)
	}
	return h
}

func TestGetSharesTheLeastUsed(t *testing.T) {
	inPool(t, 2, func(t *testing.T, n *network) {
		first := n.get()
		n.Put(first)
		n.Put(first)
		a, b, c, d := n.get(), n.get(), n.get(), n.get()
		if a.Conn != first.Conn || a.Conn == b.Conn || c.Conn == d.Conn || n.dials.Load() != 2 {
			t.Errorf("four handles were not spread over two connections, in %d dials", n.dials.Load())
		}
	})
}

func TestAWrongPasswordFailsAtOnce(t *testing.T) {
	inPool(t, 1, func(t *testing.T, n *network) {
		n.fault.Store(&errPassword)
		start := time.Now()
		if _, err := n.Get(t.Context()); !errors.Is(err, errPassword) || time.Since(start) > 0 {
			t.Errorf("Get returned %v after %v", err, time.Since(start))
		}
	})
}

func TestAnOutageIsWaitedOutAndCostsNoSlot(t *testing.T) {
	inPool(t, 2, func(t *testing.T, n *network) {
		n.fault.Store(&errDown)
		if _, err := n.TryGet(t.Context()); !errors.Is(err, errDown) {
			t.Errorf("TryGet returned %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if _, err := n.Get(ctx); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errDown) {
			t.Errorf("Get returned %v; want the deadline and its cause", err)
		}
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { n.get() })
		}
		time.Sleep(time.Hour)
		n.fault.Store(nil)
		wg.Wait()
		if dials := n.dials.Load(); n.Avail() != 2 || dials < 1800 || dials > 3700 {
			t.Errorf("%d live after %d dials; want 2, and a dial every second or two", n.Avail(), dials)
		}
	})
}

func TestAHungDialDoesNotKeepGetFromALiveConnection(t *testing.T) {
	inPool(t, 2, func(t *testing.T, n *network) {
		live := n.get()
		n.hang.Store(true)
		start := time.Now()
		if n.get().Conn != live.Conn || time.Since(start) > time.Second {
			t.Errorf("Get did not share the live connection within a second")
		}
	})
}

func TestALostConnectionIsClosedByForceAndReplaced(t *testing.T) {
	for name, lose := range map[string]func(*pool.Handle[*link]){
		"broken":    func(h *pool.Handle[*link]) { close(h.Conn.broken) },
		"discarded": func(h *pool.Handle[*link]) { h.Discard(errDown) },
	} {
		t.Run(name, func(t *testing.T) {
			inPool(t, 1, func(t *testing.T, n *network) {
				h, sharer := n.get(), n.get()
				lose(h)
				<-sharer.Done()
				synctest.Wait()
				if !errors.Is(sharer.Err(), errDown) || h.Conn.forced.Load() != 1 || n.get().Conn == h.Conn {
					t.Errorf("Err is %v, and it was forced shut %d times", sharer.Err(), h.Conn.forced.Load())
				}
			})
		})
	}
}

func TestEmptyClosesIdleNowAndBusyLater(t *testing.T) {
	inPool(t, 2, func(t *testing.T, n *network) {
		idle, busy := n.get(), n.get()
		n.Put(idle)
		n.Empty()
		if idle.Conn.closed.Load() != 1 || busy.Conn.closed.Load() != 0 || n.Avail() != 0 {
			t.Errorf("Empty did not close just the idle connection")
		}
		n.Put(busy)
		synctest.Wait()
		if busy.Conn.closed.Load() != 1 || busy.Conn.forced.Load() != 0 || n.get().Conn == busy.Conn {
			t.Errorf("the busy connection was not closed politely when it came back")
		}
	})
}

func TestCloseEndsHandlesAndWaiters(t *testing.T) {
	inPool(t, 2, func(t *testing.T, n *network) {
		h := n.get()
		n.Empty()
		n.hang.Store(true)
		waiter := make(chan error)
		go func() { _, err := n.Get(t.Context()); waiter <- err }()
		synctest.Wait()
		if err := n.Close(); err != nil || h.Conn.closed.Load() != 1 || !errors.Is(h.Err(), pool.ErrClosed) {
			t.Errorf("Close returned %v, and the handle's error is %v", err, h.Err())
		}
		if err := <-waiter; !errors.Is(err, pool.ErrClosed) {
			t.Errorf("the waiter got %v", err)
		}
	})
}

func TestNewRefusesAnIncompleteConfig(t *testing.T) {
	if _, err := pool.New(pool.Config[int]{}); err == nil {
		t.Error("a Config with no Dial was accepted")
	}
}
