package natsmq_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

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
