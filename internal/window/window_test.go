package window_test

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/window"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func all(*adapters.Message, *int) bool { return true }

func TestFullByCountOrBytes(t *testing.T) {
	for _, c := range []struct{ limit, size, want int }{{3, 1, 3}, {4096, 1 << 20, 16}, {4096, 64 << 20, 1}} {
		w := window.Window[int]{Limit: c.limit}
		for m := (&adapters.Message{Body: make([]byte, c.size)}); !w.Full(); {
			w.Add(m, 0)
		}
		if w.Len() != c.want {
			t.Errorf("limit %d, bodies of %d: full at %d, want %d", c.limit, c.size, w.Len(), c.want)
		}
	}
}

func TestHeadersCountUntilTheyLeave(t *testing.T) {
	w := window.Window[int]{Limit: 4096}
	fill := func() {
		for m := (&adapters.Message{Header: map[string]string{"k": strings.Repeat("v", 32<<10-1)}}); !w.Full(); {
			w.Add(m, int(w.Mark()))
		}
		if w.Len() != 512 {
			t.Fatalf("full at %d messages with 32 KiB of headers, want 512", w.Len())
		}
	}
	fill()
	w.Filter(func(_ *adapters.Message, n *int) bool { return *n%2 == 0 })
	w.Land(w.Next(true, all), nil)
	w.Land(w.Next(false, all), nil)
	fill()
}

// The model is the list of what is unconfirmed, and which of that is flying.
func TestKeepsOrderAndBodiesThroughResends(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			w       window.Window[int]
			pending []int
			flights []*window.Batch[int]
			scratch []byte
		)
		flying := func(n int) bool {
			return slices.ContainsFunc(flights, func(b *window.Batch[int]) bool { return slices.Contains(b.Entries, n) })
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(*rapid.T) {
				n := int(w.Mark())
				scratch = strconv.AppendInt(scratch[:0], int64(n), 10)
				w.Add(&adapters.Message{Body: scratch}, n)
				pending = append(pending, n)
			},
			"next": func(t *rapid.T) {
				want := slices.DeleteFunc(slices.Clone(pending), flying)
				b := w.Next(rapid.Bool().Draw(t, "single"), all)
				if b == nil && len(want) == 0 {
					return
				}
				if b == nil || !slices.Equal(b.Entries, want[:len(b.Entries)]) {
					t.Fatalf("got %+v, want the start of %v", b, want)
				}
				flights = append(flights, b)
			},
			"land": func(t *rapid.T) {
				if len(flights) == 0 {
					return
				}
				refused := rapid.IntRange(0, 3).Draw(t, "refused")
				w.Land(flights[0], func(m *adapters.Message, n *int) bool {
					if string(m.Body) != strconv.Itoa(*n) {
						t.Fatalf("message %d has the body %q", *n, m.Body)
					}
					if *n%3 != refused {
						pending = slices.DeleteFunc(pending, func(p int) bool { return p == *n })
					}
					return *n%3 == refused
				})
				flights = flights[1:]
			},
			"rewind": func(*rapid.T) { w.Rewind(); flights = nil },
			"": func(t *rapid.T) {
				if w.Len() != len(pending) || w.Flying() != len(flights) {
					t.Fatalf("%d held and %d flights, want %d and %d", w.Len(), w.Flying(), len(pending), len(flights))
				}
				if len(pending) > 0 && w.Passed(uint64(pending[0])+1) || len(pending) == 0 && !w.Passed(w.Mark()) {
					t.Fatalf("Passed is wrong, with %v pending", pending)
				}
			},
		})
	})
}

func TestTellsWhatAWriterWouldGainByWaiting(t *testing.T) {
	var w window.Window[int]
	expect := func(when string, unwritten int, brimming bool) {
		t.Helper()
		if w.Unwritten() != unwritten || w.Brimming() != brimming {
			t.Errorf("%s: %d unwritten and brimming %v, want %d and %v", when, w.Unwritten(), w.Brimming(), unwritten, brimming)
		}
	}
	expect("empty", 0, false)
	for n := range 1024 + 3 {
		w.Add(&adapters.Message{}, n)
	}
	expect("a full batch and a small one", 3, true)
	w.Next(false, all)
	expect("the full one flying", 3, false)
	w.Next(false, all)
	expect("both flying", 0, false)
}
