package natsmq_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/chanmqtest"
)

func TestBrowse(t *testing.T) {
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	_, js := plain(t, s.DirectURL())
	conn, _ := dial(t, s.URL())
	walk := func(b adapters.Browser) (bodies []string, tokens []adapters.Token) {
		for {
			m, err := b.Next(ctx)
			if errors.Is(err, io.EOF) {
				return bodies, tokens
			}
			check(t, err)
			bodies, tokens = append(bodies, string(m.Body)), append(tokens, m.Token)
		}
	}
	bodies, _ := walk(must(conn.Browse(ctx, queue))(t))
	equal(t, "what a missing queue holds", len(bodies), 0)

	config := jetstream.StreamConfig{Name: "Q", Subjects: []string{"q", "other"}, Retention: jetstream.WorkQueuePolicy}
	must(js.CreateStream(ctx, config))(t)
	fill(t, js, "q", 0, 2)
	fill(t, js, "other", 2, 4)
	fill(t, js, "q", 4, 5)
	b := must(conn.Browse(ctx, queue))(t)
	fill(t, js, "q", 5, 6)
	bodies, tokens := walk(b)
	equal(t, "the walk", fmt.Sprint(bodies), "[0 1 4]")
	check(t, b.Remove(ctx, tokens[1]))
	refused(t, b.Remove(ctx, tokens[1]), adapters.ErrGone)
	bodies, _ = walk(must(conn.Browse(ctx, queue))(t))
	equal(t, "the next walk", fmt.Sprint(bodies), "[0 4 5]")

	check(t, js.DeleteStream(ctx, "Q"))
	must(js.CreateStream(ctx, config))(t)
	fill(t, js, "q", 9, 10)
	refused(t, b.Remove(ctx, tokens[0]), adapters.ErrGone)
	equal(t, "what the new stream holds", streamOf(t, js, "Q").State.Msgs, 1)
}

func TestBrowseReadsAheadAcrossGaps(t *testing.T) {
	const total = 400
	s := chanmqtest.JetStream(t)
	ctx := limited(t)
	_, js := plain(t, s.DirectURL())
	conn, _ := dial(t, s.URL())
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "Q", Subjects: []string{"q"}, Retention: jetstream.WorkQueuePolicy}))(t)
	fill(t, js, "q", 0, total)
	var want []string
	for n := range total {
		if n < 100 || n%7 < 3 && n/50 != 4 && n < total-10 {
			want = append(want, strconv.Itoa(n))
		} else {
			check(t, stream.DeleteMsg(ctx, uint64(n+1)))
		}
	}

	b := must(conn.Browse(ctx, queue))(t)
	fill(t, js, "q", total, total+5)
	var got []string
	for m, err := b.Next(ctx); !errors.Is(err, io.EOF); m, err = b.Next(ctx) {
		check(t, err)
		if got = append(got, string(m.Body)); len(got) == 20 {
			// A reader that dwells is not shown what was removed meanwhile.
			check(t, stream.DeleteMsg(ctx, 21))
			want = slices.Delete(want, 20, 21)
			time.Sleep(1100 * time.Millisecond)
		}
	}
	equal(t, "the walk", fmt.Sprint(got), fmt.Sprint(want))
}
