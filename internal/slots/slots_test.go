package slots_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/chanmq/chanmq/internal/slots"
)

func TestActsAsAMapAndGrowsOnlyWithItsContents(t *testing.T) {
	var table slots.Table[int]
	model, most := map[uint64]int{}, 0
	random := rand.New(rand.NewPCG(1, 1))
	for v := 1; v < 2000; v++ {
		if numbers := slices.Sorted(maps.Keys(model)); len(numbers) > 0 && random.IntN(2) == 0 {
			n := numbers[random.IntN(len(numbers))]
			if got := table.Get(n); got != model[n] {
				t.Fatalf("number %d has %d, want %d", n, got, model[n])
			}
			table.Remove(n)
			delete(model, n)
		} else {
			n := table.Add(v)
			model[n] = v
			if most = max(most, len(model)); n >= uint64(most) {
				t.Fatalf("number %d, though at most %d were in use", n, most)
			}
		}
		if got, want := slices.Sorted(table.All()), slices.Sorted(maps.Values(model)); table.Len() != len(want) || !slices.Equal(got, want) {
			t.Fatalf("it holds %d values, %v, want %v", table.Len(), got, want)
		}
	}
}
