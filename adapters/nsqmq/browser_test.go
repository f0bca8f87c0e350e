package nsqmq

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/record"
)

type walker struct {
	adapters.Browser
	t     *testing.T
	ctx   context.Context
	close func() error
}

func (s *session) walker(a adapters.Address) walker {
	s.t.Helper()
	ctx := limited(s.t)
	b, err := s.Browse(ctx, a)
	check(s.t, err)
	return walker{b, s.t, ctx, closer(s.t, b)}
}

// rest walks to the end, wants so many different bodies, and returns their tokens.
func (w walker) rest(want int) map[string]adapters.Token {
	w.t.Helper()
	tokens := map[string]adapters.Token{}
	for {
		m, err := w.Next(w.ctx)
		if errors.Is(err, io.EOF) && len(tokens) == want {
			return tokens
		}
		if _, again := tokens[string(m.Body)]; again || err != nil {
			w.t.Fatalf("after %d of %d messages: %q, %v", len(tokens), want, m.Body, err)
		}
		tokens[string(m.Body)] = m.Token
	}
}

func TestBrowseListsAnyNumber(t *testing.T) {
	t.Parallel()
	const total = 12_000 // more than a link may hold, and than nsqd keeps in memory
	d := startNSQD(t)
	d.put(t, jobs.Name, "", total)
	config := d.config()
	config.ListSilence = time.Second // nsqd sends nothing while it syncs a busy disk
	s := dial(t, config)

	w := s.walker(jobs)
	tokens := w.rest(total)
	removed := []string{"0", "5000", "11999"}
	for _, body := range removed {
		check(t, w.Remove(w.ctx, tokens[body]))
		wantError(t, w.Remove(w.ctx, tokens[body]), adapters.ErrGone, "")
	}
	check(t, w.close())
	if c := d.channel(jobs.Name, "chanmq"); c.Depth != total-3 || c.InFlightCount != 0 {
		t.Fatalf("after the walk, %d are waiting and %d in flight", c.Depth, c.InFlightCount)
	}
	tokens = s.walker(jobs).rest(total - 3)
	for _, body := range removed {
		if _, ok := tokens[body]; ok {
			t.Errorf("message %s is still there", body)
		}
	}
}

func TestBrowseCoversEveryNSQDAndRetries(t *testing.T) {
	a, b := startNSQD(t), startNSQD(t)
	s := dial(t, Config{NSQDs: []string{a.Addr(), b.Addr()}})
	empty := s.walker(jobs)
	empty.rest(0)
	check(t, empty.close())

	a.put(t, jobs.Name, "a", 50)
	b.put(t, jobs.Name, "b", 50)
	s.sender(jobs).send(copyWith("retry", record.Record{Attempt: 2}))
	abandoned := s.walker(jobs)
	_, err := abandoned.Next(abandoned.ctx)
	check(t, err)
	check(t, abandoned.close())
	s.walker(jobs).rest(101)
}

func TestBrowseEndsDespiteArrivals(t *testing.T) {
	d := startNSQD(t)
	d.put(t, jobs.Name, "old", 100)
	s := dial(t, d.config())
	w := s.walker(jobs)

	ctx, cancel := context.WithCancel(w.ctx)
	var arrivals sync.WaitGroup
	defer arrivals.Wait()
	defer cancel()
	out := s.sender(jobs)
	arrivals.Go(func() {
		for out.try(saying("new")) == nil && backoff.Sleep(ctx, time.Millisecond) {
			continue
		}
	})
	w.rest(100)
}

// A paused channel stands in for a stalled disk: nsqd answers and sends nothing.
func TestBrowseOutlastsAStall(t *testing.T) {
	for name, c := range map[string]struct{ silence, delay, stall time.Duration }{
		"by its setting":       {silence: 2 * time.Second, stall: time.Second},
		"when probes are slow": {delay: probePause * 3 / 5, stall: 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startNSQD(t)
			channel := d.Server().GetTopic(jobs.Name).GetChannel("chanmq")
			check(t, channel.Pause())
			d.put(t, jobs.Name, "", 3)
			proxy := d.proxy(t)
			w := dial(t, Config{NSQDs: []string{proxy.Addr()}, ListSilence: c.silence}).walker(jobs)
			proxy.SetDelay(c.delay)
			defer time.AfterFunc(c.stall, func() { _ = channel.UnPause() }).Stop()
			w.rest(3)
		})
	}
}

func TestBrowseKeepsItsLeases(t *testing.T) {
	t.Parallel()
	d := startNSQD(t)
	d.put(t, jobs.Name, "", 2)
	config := d.config()
	config.MsgTimeout = shortLease
	s := dial(t, config)
	w := s.walker(jobs)
	tokens := w.rest(2)
	s.receiver(jobs, 2).expectNone(shortLease + 2*time.Second)
	check(t, w.Remove(w.ctx, tokens["0"]))

	channel := d.Server().GetTopic(jobs.Name).GetChannel("chanmq")
	check(t, channel.Empty())
	wantError(t, w.Remove(w.ctx, tokens["1"]), adapters.ErrGone, "")
	check(t, w.close())
	eventually(t, "the walk's own topic goes", func() bool { return !d.hasEphemerals() })
}
