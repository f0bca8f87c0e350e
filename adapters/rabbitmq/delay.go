package rabbitmq

import (
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A delayed message waits out its own TTL in a quorum queue, which then
// dead-letters it to its target. Only the head of a queue expires, so each queue
// takes one narrow band of delays, and a message is late by the band's width at
// most. Each target has its own, because one that is missing or full blocks them.

// maxTTL is the longest TTL that every RabbitMQ takes, in milliseconds: 49 days.
// A message with a longer delay comes early and is put off again.
const maxTTL = math.MaxUint32

// ttl returns d in milliseconds, rounded up.
func ttl(d time.Duration) int64 { return min(int64((d-1)/time.Millisecond)+1, maxTTL) }

// band returns the upper end of the band that a TTL falls in. Bands double up to
// a width of 750 ms, and widen again once that is under 8% of the delay.
func band(ttl int64) int64 {
	upper := int64(100)
	for upper < ttl {
		upper += min(upper, max(750, upper*8/100))
	}
	return upper
}

func (c *settings) delayQueue(band int64, queue string) string {
	return c.fit(fmt.Sprintf("chanmq.delay.%dms.%s", band, queue))
}

// topicDelay names both a queue and the fanout exchange in front of it, through
// which a message enters with its own routing key.
func (c *settings) topicDelay(band int64, exchange string) string {
	return c.fit(fmt.Sprintf("chanmq.topic-delay.%dms.%s", band, exchange))
}

// topicDue names the exchange that passes a topic's due messages on, and a queue
// bound to it that keeps nothing. Without that queue, a message that has no
// subscriber would stay in its delay queue and hold up the rest.
func (c *settings) topicDue(exchange string) string { return c.fit("chanmq.topic-due." + exchange) }

// waitingRoom describes a delay queue. It has no x-expires, which would delete
// it with its messages.
func waitingRoom(exchange string) Queue {
	return Queue{Quorum: true, Args: amqp.Table{
		"x-dead-letter-exchange": exchange,
		"x-dead-letter-strategy": "at-least-once",
		amqp.QueueOverflowArg:    amqp.QueueOverflowRejectPublish, // the strategy needs it
	}}
}

func (ch *channel) ensureQueueDelay(name, target string) error {
	room := waitingRoom(amqp.DefaultExchange)
	room.Args["x-dead-letter-routing-key"] = target
	_, err := ch.ensureQueue(name, room)
	return err
}

func (ch *channel) ensureTopicDelay(name, exchange string) error {
	due := ch.conn.cfg.topicDue(exchange)
	sink := Queue{Quorum: true, Args: amqp.Table{
		amqp.QueueMaxLenArg:   0,
		amqp.QueueOverflowArg: amqp.QueueOverflowDropHead,
	}}
	if err := ch.ensureFanout(due, sink); err != nil {
		return err
	}
	if err := ch.control.ExchangeBind(exchange, "", due, false, nil); err != nil {
		return err
	}
	return ch.ensureFanout(name, waitingRoom(due))
}

// ensureFanout makes a fanout exchange that feeds a queue of the same name.
func (ch *channel) ensureFanout(name string, q Queue) error {
	if err := ch.ensureExchange(&Exchange{Name: name, Kind: amqp.ExchangeFanout}); err != nil {
		return err
	}
	if _, err := ch.ensureQueue(name, q); err != nil {
		return err
	}
	return ch.control.QueueBind(name, "", name, false, nil)
}
