package agenda_test

import (
	"slices"
	"testing"
	"time"

	"github.com/chanmq/chanmq/internal/agenda"
)

func TestTakeReturnsWhatIsDueInOrder(t *testing.T) {
	var a agenda.Agenda[int]
	items := make([]agenda.Item[int], 6)
	for i, due := range []time.Duration{50, 10, 40, 20, 30, 60} {
		items[i].Value = i
		a.Set(&items[i], due)
	}
	a.Set(&items[0], 5)
	a.Remove(&items[3])
	a.Remove(&items[3])
	if got := a.Take(40); !slices.Equal(got, []int{0, 1, 4, 2}) || a.Next() != 60 {
		t.Errorf("took %v, and the next is due at %d", got, a.Next())
	}
	if a.Take(agenda.Never); a.Next() != agenda.Never || agenda.After(1, agenda.Never) != agenda.Never {
		t.Error("an empty agenda, or an endless wait, is not due Never")
	}
}
