package natsmq

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/backoff"
	"github.com/chanmq/chanmq/internal/subject"
)

const lockConsumer = "chanmq_lock"

// wanted holds the topics that are waiting to be added to a stream. The server
// compares every pair of subjects at each update, so one update takes them all.
type wanted struct {
	mu     sync.Mutex
	topics map[*string]string // to the name of the stream
}

func (w *wanted) add(a adapters.Address) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.topics == nil {
		w.topics = map[*string]string{}
	}
	w.topics[&a.Name] = streamName(a)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.topics, &a.Name)
	}
}

func (w *wanted) in(stream string) (topics []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for topic, name := range w.topics {
		if name == stream {
			topics = append(topics, *topic)
		}
	}
	return topics
}

// widen adds a topic to the subjects of one of our streams, with any others that
// are wanted.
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
	if subjects, err = withSubject(subjects, topic); err != nil {
		return nil, err
	}
	all := subjects
	for _, other := range c.wanted.in(name) {
		if more, err := withSubject(all, other); err == nil { // its own bind reports an error
			all = more
		}
	}
	config["subjects"] = all
	s, err := call[stream](ctx, c, "STREAM.UPDATE."+name, config)
	if adapters.Permanent(err) && !slices.Equal(all, subjects) { // another topic may be to blame
		config["subjects"] = subjects
		return call[stream](ctx, c, "STREAM.UPDATE."+name, config)
	}
	return s, err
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
