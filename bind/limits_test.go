package bind_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/nsqmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

// These are the brokers whose size limit covers the headers too.
func TestAMessageAtTheSizeLimitStillReachesTheFailureQueue(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *chanmqtest.Server{"JetStream": chanmqtest.JetStream, "NSQ": chanmqtest.NSQ} {
		t.Run(name, func(t *testing.T) {
			ctx, files, body := t.Context(), bind.Queue[[]byte]("files"), bytes.Repeat([]byte("x"), 1<<20-100)
			conn := must(chanmq.Open(ctx, start(t).URL(), quiet))
			defer conn.Close()
			r := must(bind.Recv(ctx, conn, files))
			check(must(bind.Send(ctx, conn, files)).Publish(ctx, body))
			(<-r.C).Reject(errors.New("unreadable"))
			check(r.Drain(ctx))

			var stored [][]byte
			for f, err := range bind.Failures(ctx, conn, files) {
				stored = append(stored, must(f, err).Value)
			}
			if len(stored) != 1 || !bytes.Equal(stored[0], body) || conn.Stats().Failed != 1 {
				t.Errorf("%d failures are stored, with %+v", len(stored), conn.Stats())
			}
		})
	}
}
