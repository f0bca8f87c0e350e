package httpsqs

import (
	"math"
	"slices"
	"testing"
	"time"
)

// laneOf returns a lane of ten slots whose unread ones begin at slot 9, and are
// waiting (w), out (o) or done (d).
func laneOf(states string) *lane {
	l := newLane("")
	l.observe(Status{Capacity: 10, GetPos: 8, Unread: len(states)})
	for i, c := range states {
		l.set(l.base+uint64(i), slot{state: map[rune]state{'o': out, 'd': done}[c]})
	}
	return l
}

func TestLaneSeesSlotsGo(t *testing.T) {
	for name, c := range map[string]struct {
		doubt          int
		getPos, unread int
		rival          bool
		missed         []int
		takable        int
	}{
		"nothing changed":            {0, 8, 6, false, nil, 2},
		"a rival took three":         {0, 1, 3, true, nil, 0},
		"our lost gets ran":          {2, 10, 4, false, nil, 0},
		"one of our lost gets ran":   {2, 9, 5, false, nil, 1},
		"our lost gets went too far": {4, 3, 1, true, []int{1, 2}, 0},
		"reset":                      {2, 0, 6, true, nil, 0},
		"rolled back":                {0, 8, 3, true, nil, 0},
	} {
		l := laneOf("ddowdw")
		l.doubt = c.doubt
		rival := l.observe(Status{Capacity: 10, GetPos: c.getPos, Unread: c.unread})
		if rival != c.rival || !slices.EqualFunc(l.missed, c.missed, func(m miss, pos int) bool { return m.pos == pos }) || l.takable(10) != c.takable {
			t.Errorf("%s: rival %v, missed %v, takable %d", name, rival, l.missed, l.takable(10))
		}
	}
}

func TestWaryLaneDoesNotUndoAReset(t *testing.T) {
	for pos, missed := range map[int]int{1: 0, 2: 2} {
		l := laneOf("dwwww")
		l.wary = true
		if _, rival := l.took(pos); !rival || len(l.missed) != missed {
			t.Errorf("a get returned slot %d: rival %v, missed %v", pos, rival, l.missed)
		}
	}
}

func TestLaneFindsWhatIsInTheWay(t *testing.T) {
	l, start := laneOf("owdodo"), time.Now()
	if l.overdue(start) != 0 || l.overdue(start.Add(patience/2)) != 0 {
		t.Error("overdue at once")
	}
	if got := l.positions(l.inTheWay(l.overdue(start.Add(patience)), 10, true)); !slices.Equal(got, []int{9, 10, 2}) {
		t.Errorf("would move slots %v", got)
	}

	l = newLane("")
	l.observe(Status{Capacity: 1000, Unread: 101})
	l.set(l.end()-1, slot{state: done})
	if thrifty, all := l.inTheWay(l.end(), 1000, true), l.inTheWay(l.end(), 1000, false); len(thrifty) != 0 || len(all) != 100 {
		t.Errorf("to free one slot, would move %d, or %d if it must", len(thrifty), len(all))
	}
}

// These are stored at the server: a change strands what older versions left.
func TestGoldenNames(t *testing.T) {
	for got, want := range map[string]string{
		"q" + heldSuffix:    "q~chanmq.held",
		"q" + largeSuffix:   "q~chanmq.large",
		"q" + bellSuffix:    "q~chanmq.bell",
		"q" + removedSuffix: "q~chanmq.removed",
		rungName("q", rungFor(249*time.Millisecond)): "q~chanmq.wait.00",
		rungName("q", rungFor(250*time.Millisecond)): "q~chanmq.wait.01",
		rungName("q", rungFor(4*time.Second)):        "q~chanmq.wait.05",
		rungName("q", rungFor(24*time.Hour)):         "q~chanmq.wait.19",
		rungName("q", rungFor(math.MaxInt64)):        rungName("q", rungs-1),
		replyQueue("123456789"):                      "~chanmq.reply.26",

		string(newMark(false, 17, checksum([]byte("123456789"))).record()): "removed/1 main 17 e3069283",
		string(newMark(true, maxSlots, 1).record()):                        "removed/1 held 1000000000 00000001",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
