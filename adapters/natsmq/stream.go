package natsmq

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

// A stream is what we know of one. If the user may not see more than its name,
// it is hidden and taken on trust.
type stream struct {
	jetstream.StreamInfo
	hidden bool
}

func hiddenStream(name string) *stream {
	return &stream{StreamInfo: jetstream.StreamInfo{Config: jetstream.StreamConfig{Name: name}}, hidden: true}
}

func (s *stream) name() string { return s.Config.Name }

// captures reports whether s stores everything that name stands for.
func (s *stream) captures(name string) bool {
	return s.hidden || slices.ContainsFunc(s.Config.Subjects, func(p string) bool { return subject.Match(p, name) })
}

func (s *stream) isWorkQueue() bool { return s.Config.Retention == jetstream.WorkQueuePolicy }

// streamNames returns the streams that capture any part of name.
func (c *conn) streamNames(ctx context.Context, name string) ([]string, error) {
	found, err := call[struct{ Streams []string }](ctx, c, "STREAM.NAMES", map[string]string{"subject": name})
	if err != nil {
		return nil, err
	}
	return found.Streams, nil
}

func (c *conn) streamInfo(ctx context.Context, name string) (*stream, error) {
	s, err := call[stream](ctx, c, "STREAM.INFO."+name, nil)
	if isDenied(err) {
		return hiddenStream(name), nil
	}
	return s, err
}

// findStreams returns the streams that hold a's messages, and changes nothing.
func (c *conn) findStreams(ctx context.Context, a adapters.Address) ([]*stream, error) {
	if name, _ := c.existing(a); name != "" {
		s, err := c.streamInfo(ctx, name)
		if hasCode(err, codeStreamNotFound) {
			return nil, fmt.Errorf("%w: stream %q, which Config.Existing names, does not exist", adapters.ErrRefused, name)
		}
		return []*stream{s}, err
	}
	names, err := c.streamNames(ctx, a.Name)
	if isDenied(err) {
		// All that is left is to hope that it is one of ours.
		s, err := c.streamInfo(ctx, streamName(a))
		if hasCode(err, codeStreamNotFound) {
			return []*stream{hiddenStream(streamName(a))}, nil
		}
		return []*stream{s}, err
	}
	if err != nil {
		return nil, err
	}
	var streams []*stream
	for _, name := range names {
		s, err := c.streamInfo(ctx, name)
		if hasCode(err, codeStreamNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		streams = append(streams, s)
	}
	return streams, nil
}

// declareStreams returns the streams that hold a's messages, after creating or
// widening ours if no other is in the way. There is at least one.
func (c *conn) declareStreams(ctx context.Context, a adapters.Address) ([]*stream, error) {
	const tries = 3 // another client may declare between our look and our change
	for try := 1; ; try++ {
		streams, err := c.findStreams(ctx, a)
		if err != nil {
			return nil, err
		}
		pinned, _ := c.existing(a)
		if pinned != "" || slices.ContainsFunc(streams, func(s *stream) bool { return s.name() != streamName(a) || s.captures(a.Name) }) {
			return streams, checkNotQueue(a, streams)
		}
		s, err := c.capture(ctx, a)
		if err == nil {
			return []*stream{s}, nil
		}
		if try == tries || !hasCode(err, codeStreamNameInUse, codeSubjectsOverlap, codeStreamNotFound) {
			return nil, fmt.Errorf("declare stream %q: %w", streamName(a), err)
		}
	}
}

// checkNotQueue keeps a topic from taking, or adding to, the messages of a queue.
func checkNotQueue(a adapters.Address, streams []*stream) error {
	for _, s := range streams {
		if a.Kind == adapters.Topic && s.isWorkQueue() && (a.Subscriber != "" || strings.HasPrefix(s.name(), assetName("queue")+"_")) {
			return fmt.Errorf("%w: stream %q keeps %q as a work queue, whose messages a topic cannot share; use a Queue, or another name",
				adapters.ErrRefused, s.name(), s.Config.Subjects)
		}
	}
	return nil
}

// capture makes our stream for a store it.
func (c *conn) capture(ctx context.Context, a adapters.Address) (*stream, error) {
	if a.Kind == adapters.Queue {
		return c.createStream(ctx, a)
	}
	defer c.wanted.add(a)()
	select {
	case c.declaring <- struct{}{}:
		defer func() { <-c.declaring }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s, err := c.streamInfo(ctx, streamName(a))
	switch {
	case hasCode(err, codeStreamNotFound), err == nil && s.hidden:
		return c.createStream(ctx, a)
	case err != nil || s.captures(a.Name):
		return s, err
	}
	return c.widen(ctx, s.name(), a.Name)
}

// createStream makes a stream that keeps each message for as long as someone
// needs it, and no longer.
func (c *conn) createStream(ctx context.Context, a adapters.Address) (*stream, error) {
	const manyConsumers = 1 << 20 // the server's default of 1,000 is for one subject, not a family of topics
	config := jetstream.StreamConfig{
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew,
		Replicas:  max(c.Streams.Replicas, 1),
		MaxMsgs:   c.Streams.MaxMessages,
		MaxBytes:  c.Streams.MaxBytes,
	}
	if a.Kind == adapters.Topic {
		config.Retention, config.MaxConsumers = jetstream.InterestPolicy, manyConsumers
	}
	if c.Streams.Memory {
		config.Storage = jetstream.MemoryStorage
	}
	config.Name, config.Subjects = streamName(a), []string{a.Name}
	if c.Streams.Configure != nil {
		c.Streams.Configure(&config)
		config.Name, config.Subjects = streamName(a), []string{a.Name}
	}
	s, err := call[stream](ctx, c, "STREAM.CREATE."+config.Name, config)
	if hasCode(err, codeConsumerLimit) && config.MaxConsumers == manyConsumers {
		config.MaxConsumers = 0 // the account has a limit, which then applies
		return call[stream](ctx, c, "STREAM.CREATE."+config.Name, config)
	}
	return s, err
}

// soleStream picks the stream that a consumer of a reads.
func (c *conn) soleStream(a adapters.Address, streams []*stream) (*stream, error) {
	if len(streams) > 1 {
		var names []string
		for _, s := range streams {
			names = append(names, s.name())
		}
		return nil, fmt.Errorf("%w: its subjects are spread over the streams %q, and a consumer reads only one; "+
			"bind a narrower topic for each, or choose one in Config.Existing", adapters.ErrRefused, names)
	}
	s := streams[0]
	if pinned, _ := c.existing(a); pinned == "" && !s.captures(a.Name) {
		c.warn(a.Name, "%s gets only what the existing stream %q captures: %q", a, s.name(), s.Config.Subjects)
	}
	return s, nil
}
