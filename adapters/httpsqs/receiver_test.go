package httpsqs_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/httpsqs"
)

// kill ends a receiver as its process's death would: it sends nothing more.
func (r *rig) kill(conn adapters.Conn, s *reader) {
	r.ok(conn.Close(r.ctx))
	_ = s.close()
}

func TestKilledReceiverLosesNothingAcrossTheWrap(t *testing.T) {
	r := newRig(t)
	r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 10))
	r.put(1, 4)
	for first := 1; first < 40; first += 3 {
		r.put(first+4, first+6)
		conn := r.conn()
		s := r.subscribe(conn, jobs, 100)
		got := s.take(7)
		r.same(bodies(got), numbers(first, first+6))
		s.settle(adapters.Ack, got[:3]...)
		r.eventually("the acks are committed", func() bool { return r.unread("jobs") == 4 })
		r.kill(conn, s)
	}
	if r.noticed(adapters.Warning) {
		t.Error("a lone receiver drew a warning")
	}
}

func TestHeldMessageDoesNotStallTheRing(t *testing.T) {
	for name, op := range map[string]adapters.Op{"acked": adapters.Ack, "released": adapters.Release, "killed": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 10))
			conn := r.conn()
			s := r.subscribe(conn, jobs, 2)
			r.put(0, 0)
			held := s.take(1)
			for _, body := range numbers(1, 30) {
				r.eventually("the ring has room", func() bool {
					_, err := r.client.Put(r.ctx, "jobs", []byte(body))
					return err == nil
				})
				got := s.take(1)
				r.same(bodies(got), []string{body})
				s.settle(adapters.Ack, got...)
			}
			r.eventually("the acks are committed", func() bool { return r.unread("jobs") == 0 })

			want := []string{"0"}
			switch op {
			case adapters.Release:
				s.settle(op, held...)
				held = s.take(1)
				r.same(bodies(held), want)
				fallthrough
			case adapters.Ack:
				s.settle(adapters.Ack, held...)
				r.ok(s.close())
				want = nil
			default:
				r.kill(conn, s)
			}
			r.same(r.left(), want)
		})
	}
}

func TestCloseKeepsAcksBeyondTheHead(t *testing.T) {
	r := newRig(t)
	r.put(1, 8)
	s := r.subscribe(r.conn(), jobs, 6)
	got := s.take(6)
	r.ok(s.Stop(r.ctx))
	s.settle(adapters.Release, got[0])
	s.settle(adapters.Ack, got[4], got[1], got[3])
	r.ok(s.close())

	s = r.subscribe(r.conn(), jobs, 100)
	r.same(bodies(s.take(5)), []string{"1", "3", "6", "7", "8"})
}

// swallow relays connections to a server. On the first where cut finds a place in
// a write, it drops everything from there on.
func swallow(t *testing.T, server string, cut func(write []byte) int) (addr string, swallowed <-chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var (
		wg    sync.WaitGroup
		first atomic.Bool
		done  = make(chan struct{})
	)
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	relay := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer far.Close()
		wg.Go(func() { _, _ = io.Copy(near, far) })
		buf := make([]byte, 64<<10)
		for n, err := near.Read(buf); err == nil; n, err = near.Read(buf) {
			if at := cut(buf[:n]); at >= 0 && !first.Swap(true) {
				_, _ = far.Write(buf[:at])
				close(done)
				_, _ = io.Copy(io.Discard, near)
				return
			}
			_, _ = far.Write(buf[:n])
		}
	}
	wg.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			wg.Go(func() { relay(near) })
		}
	})
	return listener.Addr().String(), done
}

// The gets for five acks are lost with their link, or turn up once the next
// subscription has sent its own. A plain client plays the late ones.
func TestUncertainGets(t *testing.T) {
	for name, late := range map[string]int{"never run": 0, "run late": 5} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.put(1, 12)
			cfg := r.config(r.DirectURL())
			var swallowed <-chan struct{}
			cfg.Addr, swallowed = swallow(t, cfg.Addr, func(write []byte) int { return bytes.Index(write, []byte("opt=get")) })
			connector, err := cfg.Connector()
			r.ok(err)
			conn := r.dial(connector)
			s := r.subscribe(conn, jobs, 5)
			got := s.take(5)
			r.ok(s.Stop(r.ctx))
			s.settle(adapters.Ack, got...)
			<-swallowed
			r.kill(conn, s)

			s = r.subscribe(r.dial(connector), jobs, 0)
			r.eventually("the acks are committed", func() bool { return r.unread("jobs") == 7 })
			for range late {
				r.plain("name=jobs&opt=get", "")
			}
			r.eventually("nothing is missing", func() bool { return slices.Equal(r.left(), numbers(6, 12)) })
			r.ok(s.SetWindow(r.ctx, 100))
			rest := bodies(s.take(7))
			r.same(slices.Sorted(slices.Values(rest)), slices.Sorted(slices.Values(numbers(6, 12))))
		})
	}
}

func TestSecondReceiverSkipsNothing(t *testing.T) {
	const total = 2000
	r := newRig(t)
	r.publish(r.conn(), jobs, messages(numbers(1, total))...)
	a, b := r.subscribe(r.conn(), jobs, 50), r.subscribe(r.conn(), jobs, 20)
	seen := map[string]bool{}
	r.eventually("the queue is drained", func() bool {
		var acks [2][]adapters.Outcome
		for i, s := range []*reader{a, b} {
			got, err := s.poll(time.Millisecond)
			r.ok(err)
			for _, body := range bodies(got) {
				seen[body] = true
			}
			acks[i] = outcomes(adapters.Ack, got...)
		}
		r.ok(errors.Join(a.Settle(r.ctx, acks[0]), b.Settle(r.ctx, acks[1]))) // so that their gets race
		data, _, err := r.client.Get(r.ctx, "jobs")
		if err == nil {
			seen[string(data)] = true
		}
		return len(seen) == total && errors.Is(err, httpsqs.ErrEmpty) && r.unread("jobs~chanmq.held") == 0
	})
	if !r.noticed(adapters.Warning) {
		t.Error("no warning")
	}
}

func TestReceiverKeepsWhatAnotherTakes(t *testing.T) {
	r := newRig(t)
	r.put(1, 6)
	s := r.subscribe(r.conn(), jobs, 2)
	held := s.take(2)
	for range 4 {
		r.plain("name=jobs&opt=get", "")
	}
	r.eventually("they are copied", func() bool { return r.unread("jobs~chanmq.held") == 4 })
	if !r.noticed(adapters.Warning) {
		t.Error("no warning")
	}

	b, all := r.walk(r.conn()) // what a browser removes is not brought back
	r.ok(b.Remove(r.ctx, all[4].Token))
	r.ok(b.Close(r.ctx))

	s.settle(adapters.Ack, held...)
	r.eventually("the acks are committed", func() bool { return slices.Equal(r.left(), []string{"3", "4", "6"}) })
	r.ok(s.SetWindow(r.ctx, 10))
	r.same(bodies(s.take(3)), []string{"3", "4", "6"})
}

func TestResetUnderAReceiver(t *testing.T) {
	r := newRig(t)
	r.put(1, 2)
	s := r.subscribe(r.conn(), jobs, 2)
	old := s.take(2)
	r.Freeze()
	r.ok(r.client.Reset(r.ctx, "jobs"))
	r.put(3, 4) // in the same slots, so only their content tells
	r.Thaw()
	s.settle(adapters.Ack, old...)
	r.same(bodies(s.take(2)), numbers(3, 4))
}

func TestSharedReceiversDivideAQueue(t *testing.T) {
	r := newRig(t)
	a := r.subscribe(r.dial(r.connector("?shared=true")), jobs, 10)
	b := r.subscribe(r.dial(r.connector("?shared=true")), jobs, 10)
	r.put(1, 25)
	fromA, fromB := a.take(10), b.take(10)
	r.ok(a.Stop(r.ctx))
	a.settle(adapters.Ack, fromA[:4]...)
	a.settle(adapters.Release, fromA[4:7]...)
	r.ok(a.close()) // with three unsettled
	b.settle(adapters.Ack, fromB...)
	rest := b.take(10)
	b.settle(adapters.Ack, rest...)

	all := bodies(slices.Concat(fromA[:4], fromB, rest, b.take(1)))
	r.same(slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(numbers(1, 25))))
	if r.noticed(adapters.Warning) {
		t.Error("sharing drew a warning")
	}
}

func TestSharedReceiverPutsBackAfterAnOutage(t *testing.T) {
	r := newRig(t)
	r.put(1, 3)
	connector := r.connector("?shared=true")
	s := r.subscribe(r.dial(connector), jobs, 10)
	s.take(3)
	r.Stop()
	if err := s.close(); err == nil || !strings.Contains(err.Error(), "3 messages") {
		t.Errorf("Close: %v", err)
	}
	r.Start()
	r.same(bodies(r.subscribe(r.dial(connector), jobs, 10).take(3)), numbers(1, 3))
}
