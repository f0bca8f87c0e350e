package webhook

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chanmq/chanmq"
)

func TestFirstEventIsPostedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := new(endpoint)
		n, _ := start(t, e.inProcess(Config{}))
		for want := 1; want <= 2; want++ {
			n.Hooks().Event(chanmq.Event{Kind: chanmq.EventRetried})
			time.Sleep(time.Hour)
			n.Hooks().Event(failure("orders"))
			synctest.Wait()
			if posts := e.all(); len(posts) != want || decode[Report](t, posts[want-1]).Total != 1 {
				t.Fatalf("%d posts, want %d of one event each", len(posts), want)
			}
		}
		mustClose(t, n)
		if got := len(e.all()); got != 2 {
			t.Errorf("Close made a post of nothing: %d in all", got)
		}
	})
}

func TestFloodKeepsToTheRateAndIsAllCounted(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			refused := map[int]bool{}
			e := &endpoint{reply: func(w http.ResponseWriter, _ *http.Request, nth int) {
				if refused[nth] = seed%2 == 1 && nth < 10 && random.IntN(3) == 0; refused[nth] {
					w.WriteHeader(http.StatusBadGateway)
				}
			}}
			n, _ := start(t, e.inProcess(Config{}))
			events := 2000 + 7*int(seed)
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() {
					for i := range events {
						n.Hooks().Event(failure(fmt.Sprint("prices.", i)))
						n.Hooks().Event(chanmq.Event{Kind: chanmq.EventDropped, Name: "ticks", Count: 5})
						time.Sleep(100 * time.Millisecond)
					}
				})
			}
			wg.Wait()
			mustClose(t, n)

			posts, counts, total := e.all(), map[string]int{}, 0
			for i, post := range posts {
				if i >= 20 && post.at.Sub(posts[i-20].at) <= time.Minute {
					t.Fatalf("seed %d: 21 posts within %v", seed, post.at.Sub(posts[i-20].at))
				}
				r := decode[Report](t, post)
				if len(r.Entries) > maxNames+2 {
					t.Fatalf("seed %d: a report has %d entries", seed, len(r.Entries))
				}
				if !refused[i+1] {
					total += r.Total
					for _, entry := range r.Entries {
						counts[entry.Kind] += entry.Count
					}
				}
			}
			if len(posts) < 40 || counts["failed"] != 3*events || counts["dropped"] != 15*events || total != 18*events {
				t.Errorf("seed %d: %d posts count %v, %d in all, for 3×%d rounds", seed, len(posts), counts, total, events)
			}
		})
	}
}

func TestWaitsAfterAFailedPost(t *testing.T) {
	status := func(code int, retryAfter string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(code)
		}
	}
	body := func(text string) func(http.ResponseWriter) { return func(w http.ResponseWriter) { respond(w, text) } }
	for name, c := range map[string]struct {
		refuse   func(http.ResponseWriter)
		interval time.Duration
		want     []time.Duration
	}{
		"doubling":    {status(500, ""), 0, []time.Duration{minInterval, 2 * minInterval, 4 * minInterval}},
		"bounded":     {status(500, ""), 4 * time.Minute, []time.Duration{4 * time.Minute, 8 * time.Minute, maxPause}},
		"Retry-After": {status(429, "30"), 0, []time.Duration{30 * time.Second}},
		"throttled":   {body(`{"errcode":410100}`), 0, []time.Duration{10 * time.Minute}},
		"old code":    {body(`{"errcode":130101}`), 0, []time.Duration{10 * time.Minute}},
	} {
		synctest.Test(t, func(t *testing.T) {
			e := &endpoint{reply: func(w http.ResponseWriter, _ *http.Request, nth int) {
				if nth <= len(c.want) {
					c.refuse(w)
				}
			}}
			n, log := start(t, e.inProcess(Config{Interval: c.interval}))
			n.Hooks().Event(failure("orders"))
			time.Sleep(time.Hour)
			mustClose(t, n)

			var waits []time.Duration
			posts := e.all()
			for i := 1; i < len(posts); i++ {
				waits = append(waits, posts[i].at.Sub(posts[i-1].at))
			}
			if !slices.Equal(waits, c.want) || strings.Count(log.String(), "not posted") != len(c.want) {
				t.Errorf("%s: waited %v, want %v; logged:\n%s", name, waits, c.want, log)
			}
		})
	}
}

func TestStuckEndpointHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &endpoint{reply: func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() }}
		n, _ := start(t, e.inProcess(Config{}))
		began := time.Now()
		n.Hooks().Event(failure("orders"))
		synctest.Wait()
		for i := range 9999 {
			n.Hooks().Event(failure(fmt.Sprint(i)))
		}
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the hook waited %v", waited)
		}
		for range 2 {
			if err := n.Close(); err == nil || !strings.Contains(err.Error(), "10000 unreported") {
				t.Errorf("Close = %v", err)
			}
		}
		if waited := time.Since(began); waited > 10*time.Second {
			t.Errorf("Close took %v", waited)
		}
	})
}
