package nsqmq

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/servers"
)

type cluster struct {
	t       *testing.T
	lookupd *servers.NSQLookupd
}

func startCluster(t *testing.T) cluster {
	lookupd, err := servers.StartNSQLookupd()
	check(t, err)
	t.Cleanup(func() { check(t, lookupd.Close()) })
	return cluster{t, lookupd}
}

func (c cluster) config(interval time.Duration) Config {
	return Config{Lookupds: []string{c.lookupd.HTTPAddr()}, LookupInterval: interval}
}

// add starts an nsqd, and returns once nsqlookupd lists it.
func (c cluster) add() daemon {
	d := startNSQD(c.t, func(o *nsqd.Options) { o.NSQLookupdTCPAddresses = []string{c.lookupd.Addr()} })
	asker, ctx := newConnector(Config{Heartbeat: patience}), limited(c.t)
	eventually(c.t, "the nsqd is listed", func() bool {
		addrs, _ := asker.lookup(ctx, c.lookupd.HTTPAddr())
		return slices.Contains(addrs, d.Addr())
	})
	return d
}

func TestNSQDsJoinAndLeave(t *testing.T) {
	c := startCluster(t)
	if _, err := tryDial(t, c.config(0)); err == nil || adapters.Permanent(err) {
		t.Fatalf("with no nsqd, got %v; want an outage", err)
	}
	first := c.add()
	s := dial(t, c.config(20*time.Millisecond))
	r := s.receiver(jobs, 9)

	second := c.add()
	second.put(t, jobs.Name, "second", 1)
	held := r.expect("second0")

	check(t, first.Stop())
	conn, _ := s.Conn.(*conn)
	eventually(t, "the stopped nsqd is forgotten", func() bool {
		nodes, _ := conn.snapshot()
		return len(nodes) == 1
	})
	r.settle(adapters.Ack, held)
	check(t, first.Start())
	first.put(t, jobs.Name, "first", 1)
	r.expect("first0")

	check(t, c.lookupd.Stop())
	eventually(t, "a warning", func() bool { return s.warned("already known") })
	s.sender(jobs).send(saying("without nsqlookupd"))
	r.expect("without nsqlookupd")
	if stats := second.channel(jobs.Name, "chanmq"); stats.RequeueCount > 0 || stats.TimeoutCount > 0 {
		t.Errorf("losing one nsqd disturbed another: %+v", stats)
	}
}

func TestBoundMeansReadyOnEveryNSQD(t *testing.T) {
	c := startCluster(t)
	daemons := []daemon{c.add(), c.add()}
	s := dial(t, c.config(time.Hour))
	check(t, daemons[1].Stop())
	eventually(t, "a warning", func() bool { return s.warned("other nsqds") })
	check(t, daemons[1].Start())
	daemons = append(daemons, c.add())

	r := s.receiver(watched(news), 0)
	for _, d := range daemons {
		if !d.hasEphemerals() {
			t.Fatalf("nsqd %s has %s", d.Addr(), d.objects())
		}
		d.put(t, news.Name, d.Addr(), 1)
		r.expect(d.Addr() + "0")
	}
}

func TestPublishingFailsOver(t *testing.T) {
	t.Parallel()
	a, b := startNSQD(t), startNSQD(t)
	proxy := a.proxy(t)
	s := dial(t, Config{NSQDs: []string{proxy.Addr(), b.Addr()}, Heartbeat: shortHeartbeat})
	out, r := s.sender(jobs), s.receiver(jobs, 9)
	out.send(saying("through a"))
	r.expect("through a")

	proxy.Freeze()
	if err := out.try(saying("lost")); err == nil || adapters.Permanent(err) {
		t.Fatalf("got %v, want an outage", err)
	}
	s.sender(jobs).send(saying("through b"))
	r.expect("through b")
	check(t, s.Ping(r.ctx))
	eventually(t, "a warning", func() bool { return s.warned("1 unsettled messages") })
	if n := b.channel(jobs.Name, "chanmq").MessageCount; n != 1 {
		t.Errorf("the second nsqd got %d messages", n)
	}
}

func TestCloseReportsAcksThatOneNSQDMissed(t *testing.T) {
	a, b := startNSQD(t), startNSQD(t)
	proxy := a.proxy(t)
	r := dial(t, Config{NSQDs: []string{proxy.Addr(), b.Addr()}}).receiver(jobs, 1)
	a.put(t, jobs.Name, "", 1)
	held := r.expect("0")
	proxy.Freeze()
	check(t, r.Stop(r.ctx))
	r.settle(adapters.Ack, held)
	proxy.Cut()
	if err := r.close(); err == nil || !strings.Contains(err.Error(), proxy.Addr()) {
		t.Errorf("Close returned %v", err)
	}
}

func TestSmallWindowsStarveNoNSQD(t *testing.T) {
	const sample = 4000 // so many that an nsqd can be off the processor for a while
	var config Config
	var daemons []daemon
	for range 3 {
		d := startNSQD(t)
		daemons, config.NSQDs = append(daemons, d), append(config.NSQDs, d.Addr())
		d.put(t, jobs.Name, d.Addr()+"/", 2*sample+100)
	}
	s := dial(t, config)
	for window := 1; window <= 2; window++ {
		r := s.receiver(jobs, window)
		held := r.take(window)
		r.expectNone(2 * tick)
		taken := map[string]int{}
		for range sample {
			r.settle(adapters.Ack, held[0])
			next := r.take(1)[0]
			held = append(held[1:], next)
			addr, _, _ := strings.Cut(string(next.Body), "/")
			taken[addr]++
		}
		for _, d := range daemons {
			if taken[d.Addr()] < sample/10 {
				t.Errorf("window %d: the shares are %v", window, taken)
			}
		}
		check(t, r.close())
	}
}

func TestInboxFailsOnlyWithTheNSQDThatItsRepliesUse(t *testing.T) {
	a, b, c := startNSQD(t), startNSQD(t), startNSQD(t)
	s := dial(t, Config{NSQDs: []string{a.Addr(), b.Addr(), c.Addr()}})
	in := s.receiver(inbox(1), 0)
	s.sender(quotes)
	check(t, c.Stop())
	in.expectNone(tick)
	check(t, a.Stop())
	if _, err := in.Receive(in.ctx, make([]adapters.Message, 1)); err == nil || in.ctx.Err() != nil {
		t.Fatalf("got %v, want the loss of the link", err)
	}
}
