package httpsqs_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// TestRandomSettling sends through a small ring, and acks, releases, closes and
// reopens at random. With kills, an acked message may come again; without, what is
// left must be exactly what was not acked.
func TestRandomSettling(t *testing.T) {
	for seed := range uint64(6) {
		query, kills := []string{"", "", "?shared=true"}[seed%3], seed%3 == 1
		t.Run(fmt.Sprint(seed, query), func(t *testing.T) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
			r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 16))
			r.ok(r.client.SetMaxQueue(r.ctx, "jobs~chanmq.held", 100))
			conn := r.dial(r.connector(query))
			s := r.subscribe(conn, jobs, 12)
			unacked := map[string]bool{}
			var held []adapters.Message

			for n := range 1500 {
				switch roll := random.IntN(100); {
				case roll < 35 && len(unacked) < 40:
					if _, err := r.client.Put(r.ctx, "jobs", []byte(strconv.Itoa(n))); err == nil {
						unacked[strconv.Itoa(n)] = true
					}
				case roll < 60:
					got, err := s.poll(500 * time.Microsecond)
					r.ok(err)
					for _, body := range bodies(got) {
						if !kills && (!unacked[body] || slices.Contains(bodies(held), body)) {
							t.Fatalf("%s came again", body)
						}
					}
					held = append(held, got...)
				case roll < 98 && len(held) > 0:
					i, op := max(random.IntN(len(held)), random.IntN(len(held))), adapters.Release
					if roll < 92 {
						op = adapters.Ack
						delete(unacked, string(held[i].Body))
					}
					s.settle(op, held[i])
					held = slices.Delete(held, i, i+1)
				case roll >= 98:
					if kills {
						r.kill(conn, s)
					}
					r.ok(s.close())
					conn = r.dial(r.connector(query))
					s, held = r.subscribe(conn, jobs, 12), nil
				}
			}
			r.ok(s.close())
			left := slices.Sorted(slices.Values(r.left()))
			if kills {
				left = slices.DeleteFunc(slices.Compact(left), func(body string) bool { return !unacked[body] })
			}
			r.same(left, slices.Sorted(maps.Keys(unacked)))
		})
	}
}
