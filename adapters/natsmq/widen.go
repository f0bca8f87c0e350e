package natsmq

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/subject"
)

const lockConsumer = "chanmq_lock"

// widen adds a topic to the subjects of one of our streams.
func (c *conn) widen(ctx context.Context, name, topic string) (*stream, error) {
	unlock, err := c.lockStream(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()

	// The configuration stays raw, so that settings unknown to us survive.
	current, err := call[struct{ Config map[string]json.RawMessage }](ctx, c, "STREAM.INFO."+name, nil)
	if err != nil {
		return nil, err
	}
	config := map[string]any{}
	for key, value := range current.Config {
		config[key] = value
	}
	var subjects []string
	if raw := current.Config["subjects"]; raw != nil {
		if err := json.Unmarshal(raw, &subjects); err != nil {
			return nil, fmt.Errorf("read its subjects: %w", err)
		}
	}
	if config["subjects"], err = withSubject(subjects, topic); err != nil {
		return nil, err
	}
	return call[stream](ctx, c, "STREAM.UPDATE."+name, config)
}

// withSubject returns subjects that capture what these do, and topic, and
// nothing else. JetStream lets no two of them overlap.
func withSubject(subjects []string, topic string) ([]string, error) {
	var kept []string
	for _, s := range subjects {
		switch {
		case subject.Match(s, topic):
			return subjects, nil
		case subject.Match(topic, s):
		case overlap(s, topic):
			first, _, _ := strings.Cut(topic, ".")
			return nil, fmt.Errorf("%w: a stream cannot capture both %q and %q, which overlap in part; first bind a topic that covers both, such as %q",
				adapters.ErrRefused, s, topic, first+".>")
		default:
			kept = append(kept, s)
		}
	}
	return append(kept, topic), nil
}

// lockStream keeps other clients of ours from updating a stream, since of two
// updates at once the later would undo the earlier. The lock is a consumer of
// nothing: only one client can create it, and it expires if that one dies.
func (c *conn) lockStream(ctx context.Context, stream string) (unlock func(), err error) {
	lock := jetstream.ConsumerConfig{
		Name:              lockConsumer,
		Description:       rand.Text(),
		FilterSubject:     lockConsumer,
		DeliverPolicy:     jetstream.DeliverNewPolicy,
		InactiveThreshold: 2 * c.Timeout,
		MemoryStorage:     true,
	}
	for try := 1; ; try++ {
		_, err := c.createConsumer(ctx, stream, lock)
		if err == nil {
			// If deleting fails, the lock expires.
			return func() { _ = c.deleteConsumer(ctx, stream, lockConsumer) }, nil
		}
		if !hasCode(err, codeConsumerExists, codeConsumerNameInUse) {
			return nil, err
		}
		if !backoff.Sleep(ctx, backoff.Delay(min(try, 4))) {
			return nil, ctx.Err()
		}
	}
}
