package natsmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

type consumer = jetstream.ConsumerInfo

// declareConsumer returns a's consumer on s. If it must be created, a topic's
// starts at the sequence from, or with the next message if that is 0.
func (c *conn) declareConsumer(ctx context.Context, s *stream, a adapters.Address, from uint64) (_ *consumer, created bool, _ error) {
	found, err := c.findConsumer(ctx, s, a)
	if found != nil || err != nil {
		return found, false, err
	}
	config := jetstream.ConsumerConfig{
		Name:          consumerName(a),
		Durable:       consumerName(a),
		FilterSubject: a.Name,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       c.AckWait,
		MaxDeliver:    -1,
		MaxAckPending: -1, // a waiting retry holds a slot, so any limit would stall fresh messages
		MaxWaiting:    4096 * maxPulls,
	}
	if limit := s.Config.ConsumerLimits.MaxAckPending; limit > 0 {
		config.MaxAckPending = limit
	}
	switch {
	case a.Kind == adapters.Queue || s.isWorkQueue():
	case from > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from
	default:
		config.DeliverPolicy = jetstream.DeliverNewPolicy
	}
	if temporary(a) {
		config.InactiveThreshold = min(c.SubscriberExpiry, cmp.Or(s.Config.ConsumerLimits.InactiveThreshold, c.SubscriberExpiry))
	}
	made, err := c.createConsumer(ctx, s.name(), config)
	if hasCode(err, codeConsumerExists, codeConsumerNameInUse) { // another client was quicker
		made, err = c.consumerInfo(ctx, s.name(), config.Name)
	}
	if s.hidden && hasCode(err, codeStreamNotFound) {
		return nil, false, fmt.Errorf("%w: there is no stream %q, and this NATS user has no permission to publish to %q and look for another; "+
			"grant that, or name the stream in Config.Existing", adapters.ErrDenied, s.name(), c.apiSubject("STREAM.NAMES"))
	}
	if err != nil {
		return nil, false, fmt.Errorf("create consumer %q on stream %q: %w", config.Name, s.name(), err)
	}
	return made, true, nil
}

// temporary reports whether a's consumer goes away with its subscriber.
func temporary(a adapters.Address) bool { return a.Kind == adapters.Topic && a.Group == "" }

// findConsumer returns the consumer that a should read, or nil if there is none
// yet. It prefers ours, then one with the name of the group or queue.
func (c *conn) findConsumer(ctx context.Context, s *stream, a adapters.Address) (*consumer, error) {
	if _, name := c.existing(a); name != "" {
		found, err := c.consumerInfo(ctx, s.name(), name)
		if hasCode(err, codeConsumerNotFound, codeStreamNotFound) {
			return nil, fmt.Errorf("%w: consumer %q on stream %q, which Config.Existing names, does not exist", adapters.ErrRefused, name, s.name())
		}
		return found, err
	}
	names := []string{consumerName(a)}
	if plain := cmp.Or(a.Group, a.Name); !temporary(a) && validAsset(plain) {
		names = append(names, plain)
	}
	for i, name := range names {
		found, err := c.consumerInfo(ctx, s.name(), name)
		switch {
		case isDenied(err), hasCode(err, codeConsumerNotFound, codeStreamNotFound):
		case err != nil:
			return nil, err
		case i > 0 && !staysWithin(found, s, a.Name):
			return nil, fmt.Errorf("%w: the existing consumer %q on stream %q also delivers subjects outside %q; "+
				"bind the subjects that it has, choose another name, or accept it in Config.Existing", adapters.ErrRefused, name, s.name(), a.Name)
		default:
			return found, nil
		}
	}
	if a.Kind != adapters.Queue || !s.isWorkQueue() {
		return nil, nil
	}
	return c.workQueueConsumer(ctx, s, a.Name)
}

// workQueueConsumer finds, whatever its name, the one consumer that a work queue
// allows for a subject.
func (c *conn) workQueueConsumer(ctx context.Context, s *stream, name string) (*consumer, error) {
	type page struct {
		Total     int
		Consumers []*consumer
	}
	for offset := 0; ; {
		p, err := call[page](ctx, c, "CONSUMER.LIST."+s.name(), map[string]int{"offset": offset})
		if isDenied(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(p.Consumers, func(o *consumer) bool { return staysWithin(o, s, name) }); i >= 0 {
			return p.Consumers[i], nil
		}
		if offset += len(p.Consumers); offset >= p.Total || len(p.Consumers) == 0 {
			return nil, nil
		}
	}
}

func filters(o *consumer) []string {
	if o.Config.FilterSubject != "" {
		return []string{o.Config.FilterSubject}
	}
	return o.Config.FilterSubjects
}

// staysWithin reports whether all that o can deliver matches pattern.
func staysWithin(o *consumer, s *stream, pattern string) bool {
	within := func(subjects []string) bool {
		return len(subjects) > 0 && !slices.ContainsFunc(subjects, func(name string) bool { return !subject.Match(pattern, name) })
	}
	return within(filters(o)) || within(s.Config.Subjects) || s.hidden && len(filters(o)) == 0
}

// checkConsumer refuses a consumer on which messages could be lost, and warns of
// settings that work against the program.
func (c *conn) checkConsumer(o *consumer, a adapters.Address) error {
	problem := ""
	switch config := &o.Config; {
	case config.DeliverSubject != "":
		problem = "pushes its messages"
	case config.AckPolicy != jetstream.AckExplicitPolicy:
		problem = "does not take an ack for each message"
	case config.HeadersOnly:
		problem = "delivers only headers"
	case config.PriorityPolicy != jetstream.PriorityPolicyNone:
		problem = "has priority groups"
	}
	if problem != "" {
		return unsupported("the existing consumer %q on stream %q %s; chanmq needs a plain pull consumer with explicit acks", o.Name, o.Stream, problem)
	}
	if o.Config.MaxDeliver > 0 {
		c.warn(a.Name, "consumer %q on stream %q gives up on a message after %d deliveries, without moving it to the failure queue; set its max_deliver to -1",
			o.Name, o.Stream, o.Config.MaxDeliver)
	}
	if f := filters(o); len(f) > 0 && !slices.ContainsFunc(f, func(p string) bool { return subject.Match(p, a.Name) }) {
		c.warn(a.Name, "%s gets only what the existing consumer %q delivers: %q", a, o.Name, f)
	}
	return nil
}

func (c *conn) consumerInfo(ctx context.Context, stream, name string) (*consumer, error) {
	return call[consumer](ctx, c, "CONSUMER.INFO."+stream+"."+name, nil)
}

func (c *conn) createConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (*consumer, error) {
	return call[consumer](ctx, c, "CONSUMER.CREATE."+stream+"."+config.Name+"."+config.FilterSubject,
		map[string]any{"stream_name": stream, "config": config, "action": "create"})
}

func (c *conn) deleteConsumer(ctx context.Context, stream, name string) error {
	_, err := call[struct{}](ctx, c, "CONSUMER.DELETE."+stream+"."+name, nil)
	if hasCode(err, codeConsumerNotFound, codeStreamNotFound) {
		return nil
	}
	return err
}
