package natsmq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// A pullSubscription receives from a JetStream consumer and settles what it got.
type pullSubscription struct {
	*puller
	addr    adapters.Address
	mark    string
	ackWait time.Duration
	backOff []time.Duration
	unwatch func()

	// The puller's mu guards these.
	place       *place // nil unless the consumer is temporary
	ackPrefix   string // of the reply subjects of deliveries
	unconfirmed bool   // an outcome was written since confirmOutcomes
}

func (c *conn) newPullSubscription(ctx context.Context, a adapters.Address) (adapters.Subscription, error) {
	streams, err := c.declareStreams(ctx, a)
	if err != nil {
		return nil, err
	}
	from, err := c.soleStream(a, streams)
	if err != nil {
		return nil, err
	}
	earlier := c.places.find(a.Subscriber)
	resumeAt := earlier.resumeAt(from)
	o, created, err := c.declareConsumer(ctx, from, a, resumeAt)
	if err == nil {
		err = c.checkConsumer(o, a)
	}
	if err != nil {
		return nil, err
	}
	s := &pullSubscription{
		puller: c.newPuller(o), addr: a, mark: groupMark(a),
		ackWait: o.Config.AckWait, backOff: o.Config.BackOff,
	}
	if err := s.openInbox(ctx); err != nil {
		return nil, err
	}
	c.downlink.pullers.Add(1)
	s.unwatch = c.denials.watch(s.deny)
	if temporary(a) {
		if s.place = earlier; created || resumeAt == 0 {
			s.place = newPlace(from, o)
		}
		c.places.forget(a.Subscriber)
	}
	if earlier != nil && created {
		c.warn(a.Name, "the consumer of %s was lost and is made again; messages that stream %q did not keep meanwhile are missed", a, from.name())
	}
	return s, nil
}

func (s *pullSubscription) deny(d denial) bool {
	acks := strings.HasPrefix(d.subject, "$JS.ACK.") && strings.Contains(d.subject, "."+s.stream+"."+s.consumer+".")
	ours := d.publish && (acks || d.subject == s.subject)
	if ours {
		s.backlog.end(d.err)
	}
	return ours
}

func (s *pullSubscription) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for {
		if err := s.resume(ctx); err != nil {
			return 0, err
		}
		arrivals, err := s.backlog.take(ctx, len(buf))
		if err != nil {
			return 0, err
		}
		if n, err := s.fill(buf, arrivals); n > 0 || err != nil {
			return n, err
		}
	}
}

// resume does what must come before the next pull and needs a round trip.
func (s *pullSubscription) resume(ctx context.Context) error {
	s.mu.Lock()
	releases := s.releases
	reopen := s.inboxEnded
	if s.stopped {
		releases, reopen = 0, false
	}
	s.mu.Unlock()
	if releases == 0 && !reopen || s.backlog.cause() != nil {
		return nil
	}
	if reopen {
		if err := s.openInbox(ctx); err != nil {
			return err
		}
	}
	if releases > 0 {
		if err := s.confirmOutcomes(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.releases -= releases
	s.mu.Unlock()
	s.pull()
	return nil
}

// fill turns arrivals into messages, and acks those meant for another group.
func (s *pullSubscription) fill(buf []adapters.Message, arrivals []arrival) (n int, _ error) {
	var (
		skipped []adapters.Outcome
		prefix  string
	)
	for _, a := range arrivals {
		d, ok := parseDelivery(a.Reply)
		if !ok {
			s.backlog.end(fmt.Errorf("%s sent a message whose reply subject, %q, is not for acks", s.puller, a.Reply))
			continue
		}
		prefix = d.prefix
		token := adapters.Token{Seq: d.sequence, Ref: a.Reply}
		if forOthers(a.Header, s.mark) {
			skipped = append(skipped, adapters.Outcome{Token: token, Op: adapters.Ack})
			continue
		}
		m := &buf[n]
		n++
		m.Name, m.Body, m.Deliveries, m.Token = a.Subject, a.Data, d.count, token
		if decodeHeader(m, a.Header, false); m.ID == "" {
			m.ID = storedID(s.stream, d.sequence, d.stored)
		}
	}
	if prefix == "" {
		return 0, nil
	}
	s.mu.Lock()
	s.ackPrefix = prefix
	for i := 0; i < n && s.place != nil; i++ {
		s.place.delivered(buf[i].Token.Seq)
	}
	s.mu.Unlock()
	if len(skipped) > 0 {
		if err := s.Settle(context.Background(), skipped); n == 0 {
			return 0, err // otherwise the next Receive meets the lost connection
		}
	}
	return n, nil
}

func (s *pullSubscription) Settle(_ context.Context, outcomes []adapters.Outcome) error {
	for i := range outcomes {
		if s.nc.Publish(outcomes[i].Token.Ref, ackBody(&outcomes[i], s.ackWait, s.backOff)) != nil {
			return s.lost()
		}
	}
	released := false
	s.mu.Lock()
	s.unconfirmed = true
	for i := range outcomes {
		o := &outcomes[i]
		if o.Op != adapters.Extend {
			s.credit.unsettled--
		}
		if o.Op == adapters.Ack && s.place != nil {
			delete(s.place.unacked, o.Token.Seq)
		}
		released = released || o.Op == adapters.Release
	}
	if released {
		s.releases++
	}
	s.mu.Unlock()
	if released {
		s.backlog.ready.Raise()
	}
	s.pull()
	return nil
}

// confirmOutcomes returns once the consumer has acted on every outcome. A ping
// would show only that they are in its queue, so this joins that queue, with a
// lease renewal for a message that cannot exist.
func (s *pullSubscription) confirmOutcomes(ctx context.Context) error {
	s.mu.Lock()
	prefix, needed := s.ackPrefix, s.unconfirmed
	s.unconfirmed = false
	s.mu.Unlock()
	if !needed || prefix == "" {
		return nil
	}
	_, err := s.request(ctx, fmt.Sprintf("%s1.%d.1.1.0", prefix, int64(math.MaxInt64/2)), bodyProgress)
	if err == nil {
		return nil
	}
	s.mu.Lock()
	s.unconfirmed = true
	s.mu.Unlock()
	if errors.Is(err, nats.ErrNoResponders) {
		return s.gone()
	}
	return err
}

func (s *pullSubscription) Lease() time.Duration {
	return slices.Min(append([]time.Duration{s.ackWait}, s.backOff...))
}

func (s *pullSubscription) Close(ctx context.Context) error {
	defer s.unwatch()
	interrupted := s.failed()
	stopped := s.shut(ctx)
	unread, _ := s.backlog.poll(math.MaxInt)
	var handBack []adapters.Outcome
	for _, a := range unread {
		if d, ok := parseDelivery(a.Reply); ok {
			s.ackPrefix = d.prefix
			handBack = append(handBack, adapters.Outcome{Token: adapters.Token{Ref: a.Reply}, Op: adapters.Release})
		}
	}
	if len(handBack) > 0 {
		if err := s.Settle(ctx, handBack); err != nil {
			interrupted = true
		}
	}
	if s.place != nil && !stopped {
		s.places.park(s.addr.Subscriber, s.place)
	}
	// A subscriber that was interrupted will be back for its consumer.
	if s.place != nil && (stopped || !interrupted) {
		if err := s.deleteConsumer(ctx, s.stream, s.consumer); !isDenied(err) {
			return err
		}
	}
	if interrupted && !stopped {
		return s.Ping(ctx) // the consumer may not be there to answer
	}
	return s.confirmOutcomes(ctx)
}
