package rabbitmq

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

// The methods in this file run while a channel is being prepared.

// tolerate forgives a refusal with one of the codes, and replaces the channel
// that it closed.
func (ch *channel) tolerate(err error, codes ...int) error {
	if slices.Contains(codes, refusal(err)) {
		return ch.revive()
	}
	return err
}

// ensure creates a queue or an exchange unless it exists, in whatever form. One
// that we may not look at is taken to exist: using it will tell.
func (ch *channel) ensure(look, create func() error) error {
	err := look()
	if refusal(err) != amqp.NotFound {
		return ch.tolerate(err, amqp.AccessRefused, amqp.ResourceLocked)
	}
	if err := ch.revive(); err != nil {
		return err
	}
	refused := create()
	if refusal(refused) != amqp.PreconditionFailed {
		return refused
	}
	// Either our arguments are wrong, or someone has just created it with others.
	if err := ch.revive(); err != nil {
		return err
	}
	if err := look(); refusal(err) != amqp.NotFound {
		return err
	}
	return refused
}

// ensureQueue reports whether it created the queue.
func (ch *channel) ensureQueue(name string, q Queue) (created bool, err error) {
	err = ch.ensure(func() error {
		_, err := ch.ready(name)
		return err
	}, func() error {
		_, err := ch.control.QueueDeclare(name, !q.Transient, false, false, false, q.arguments())
		created = err == nil
		return err
	})
	return created, err
}

// countTimeout is how long RabbitMQ waits for a quorum queue to count its messages
// and consumers. After that it answers that there are none of either.
const countTimeout = 250 * time.Millisecond

// ready returns how many of a queue's messages wait for a consumer.
func (ch *channel) ready(queue string) (int, error) {
	q, err := ch.control.QueueDeclarePassive(queue, false, false, false, false, nil)
	return q.Messages, err
}

func (ch *channel) ensureExchange(e *Exchange) error {
	if e.Name == defaultExchange {
		return nil
	}
	return ch.ensure(func() error {
		return ch.control.ExchangeDeclarePassive(e.Name, e.Kind, true, false, false, false, nil)
	}, func() error {
		err := ch.control.ExchangeDeclare(e.Name, e.Kind, true, false, false, false, e.Args)
		// RabbitMQ 3 closes the whole connection over this.
		if err != nil && strings.Contains(err.Error(), "exchange type '"+e.Kind+"'") {
			return fmt.Errorf("%w: %w; check Exchange.Kind and the broker's plugins", adapters.ErrRefused, err)
		}
		return err
	})
}

// ensureLasting makes the queue of a Queue, group or Service, and binds a group's.
func (ch *channel) ensureLasting(a adapters.Address, queue string) error {
	created, err := ch.ensureQueue(queue, ch.conn.cfg.queue(queue))
	if err != nil || a.Kind != adapters.Topic {
		return err
	}
	if err = ch.bind(a, queue); created {
		return err
	}
	return ch.tolerate(err, amqp.AccessRefused) // a user who may only read relies on whoever made it
}

// declareTemporary makes a queue that goes with its consumers or its connection.
func (ch *channel) declareTemporary(a adapters.Address, queue string) error {
	args := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic}
	if _, err := ch.control.QueueDeclare(queue, false, true, true, false, args); err != nil || a.Kind == adapters.Inbox {
		return err
	}
	err := ch.bind(a, queue)
	if err != nil && ch.revive() == nil {
		_, _ = ch.control.QueueDelete(queue, false, false, false) // or it goes with the connection
	}
	return err
}

// temporaryQueue names a subscriber's queue afresh each time, because a
// connection that the broker has not yet given up may still own the last.
func temporaryQueue(a adapters.Address) string {
	if a.Kind == adapters.Inbox {
		return inboxPrefix + a.Name
	}
	return "chanmq.subscriber." + cmp.Or(a.Subscriber, "none") + "." + strings.ToLower(rand.Text()[:8])
}

func (ch *channel) bind(a adapters.Address, queue string) error {
	e := ch.conn.cfg.exchange(a)
	if err := ch.ensureExchange(e); err != nil {
		return err
	}
	return ch.control.QueueBind(queue, e.bindingKey(a.Name), e.Name, false, e.BindArgs)
}

// checkBindable refuses a pattern that its exchange would take literally.
func (c *Config) checkBindable(a adapters.Address) error {
	if e := c.exchange(a); e != nil && e.Kind == amqp.ExchangeDirect && subject.Wild(a.Name) {
		return fmt.Errorf("%w: the direct exchange %q matches no wildcards; use a concrete name or a topic exchange",
			errors.ErrUnsupported, e.Name)
	}
	return nil
}
