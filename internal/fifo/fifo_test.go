package fifo_test

import (
	"testing"

	"github.com/chanmq/chanmq/internal/fifo"
)

func TestKeepsOrderInBoundedMemory(t *testing.T) {
	var q fifo.Queue[int]
	for n := range 100_000 {
		if q.Push(n); q.Len() > 100 {
			if front, got := q.Front(), q.Pop(); got != n-100 || front != got {
				t.Fatalf("got %d, want %d", got, n-100)
			}
		}
	}
	if room := cap(q.All()); room > 1000 {
		t.Errorf("room for %d while holding %d", room, q.Len())
	}
}
