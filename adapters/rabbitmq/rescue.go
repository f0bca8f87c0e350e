package rabbitmq

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

const rescueTimeout = 10 * time.Second

// A rescuer keeps a quorum queue's delivery limit from dropping a message. Every
// return to the queue counts towards that limit, even of a message that the
// program never saw, so one that nears it is replaced by a copy at the back.
type rescuer struct {
	conn   *conn
	queue  string
	looks  bool // the deliveries were only looks, and no attempts
	denied bool // we may not publish
}

// rescue copies the deliveries that need it. It returns the others, reusing the
// slice, and the acks that the caller must send for the originals. A delivery
// that cannot be copied is among the others, after a warning.
func (r *rescuer) rescue(ctx context.Context, deliveries []*wire.Message) (rest []*wire.Message, acks []adapters.Outcome) {
	if !slices.ContainsFunc(deliveries, r.endangered) {
		return deliveries, nil
	}
	copies := make([]adapters.Message, len(deliveries))
	failure := r.publish(ctx, deliveries, copies)
	rest, warning := deliveries[:0], failure
	for i, d := range deliveries {
		if failure == nil && copies[i].Err == nil && r.endangered(d) {
			acks = append(acks, adapters.Outcome{Token: adapters.Token{Seq: d.Tag}, Op: adapters.Ack})
			continue
		}
		if rest = append(rest, d); warning == nil {
			warning = copies[i].Err
		}
	}
	if warning != nil && ctx.Err() == nil {
		r.denied = adapters.Permanent(warning)
		r.conn.notify(adapters.Notice{Kind: adapters.Warning, Name: r.queue, Err: fmt.Errorf(
			"a message may soon be dropped by the queue's delivery limit, and could not be copied; lift the limit: %w", warning)})
	}
	return rest, acks
}

func (r *rescuer) endangered(d *wire.Message) bool {
	limit, returns := r.conn.cfg.DeliveryLimit, header(d, headerDeliveryCount)
	return returns != nil && limit > 0 && !r.denied && count(returns) >= max(limit*3/4, 1)
}

// publish sends a copy of each endangered delivery, and sets Err in the same
// place of results for any that is refused.
func (r *rescuer) publish(ctx context.Context, deliveries []*wire.Message, results []adapters.Message) error {
	ctx, cancel := context.WithTimeout(ctx, rescueTimeout)
	defer cancel()
	out := &confirmer{kind: adapters.Queue}
	if err := out.open(ctx, r.conn, func(*channel) error { return nil }); err != nil {
		return err
	}
	defer func() { _ = out.Close(ctx) }()

	var frames []byte
	var sent []*adapters.Message
	to, frameMax := wire.Route{Key: r.queue, Mandatory: true}, r.conn.client.Config.FrameSize
	for i, d := range deliveries {
		if !r.endangered(d) {
			continue
		}
		props := d.Properties
		if props.Headers = r.freshHeaders(d); len(props.Headers) > frameMax-headerReserve {
			results[i].Err = fmt.Errorf("its headers take %d bytes", len(props.Headers))
			continue
		}
		frames, sent = out.ch.lane.AppendPublish(frames, to, &props, d.Body, frameMax), append(sent, &results[i])
	}
	if len(sent) == 0 {
		return nil
	}
	return out.send(ctx, frames, sent)(ctx)
}

// freshHeaders returns a delivery's headers without the broker's, and with its
// routing key and the attempt that the broker's count makes it.
func (r *rescuer) freshHeaders(d *wire.Message) (table wire.Table) {
	attempt := 1
	for key, value := range d.Headers.All() {
		switch name := string(key); {
		case name == headerDeliveryCount:
			attempt += count(value)
		case name == adapters.HeaderAttempt && !r.looks:
			attempt += max(count(value)-1, 0)
		case !brokers(name):
			table = table.AddField(key, value)
		}
	}
	if d.RoutingKey != r.queue && header(d, headerKey) == nil {
		table = table.Add(headerKey, d.RoutingKey)
	}
	if r.looks {
		return table
	}
	return table.Add(adapters.HeaderAttempt, strconv.Itoa(attempt))
}
