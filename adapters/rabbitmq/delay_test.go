package rabbitmq_test

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
)

func delayed(name, body string, d time.Duration) adapters.Message {
	return adapters.Message{Name: name, Body: []byte(body), Delay: d}
}

func testDelaysAreNeverEarly(h *host) {
	s := h.dial()
	r := s.subscribe(queue("q"), 10)
	s.send(queue("q"), delayed("q", "days", 72*time.Hour), delayed("q", "years", 100000*time.Hour))
	for _, d := range []time.Duration{time.Microsecond, 150 * time.Millisecond, 1200 * time.Millisecond} {
		start := time.Now()
		s.send(queue("q"), delayed("q", d.String(), d))
		m := r.read(1)[0]
		if waited := time.Since(start); waited < d {
			h.Errorf("a delay of %v took %v", d, waited)
		}
		equal(h, "body", string(m.Body), d.String())
		equal(h, "headers", fmt.Sprint(m.Header), "map[]")
	}
}

// The test stands in for the TTL, by moving the message to its queue.
func testDelayBeyondLongestTTL(h *host) {
	const room = "chanmq.delay.4360759961ms.jobs"
	conn, jobs := h.open(), bind.Queue[int]("jobs")
	r, s := must(bind.Recv(h.ctx, conn, jobs))(h), must(bind.Send(h.ctx, conn, jobs))(h)
	check(h, s.Publish(h.ctx, 1, bind.WithDelay(60*24*time.Hour)))
	first := h.get(room)
	equal(h, "expiration", first.Expiration, "4294967295")

	h.put("", "jobs", amqp.Publishing{MessageId: first.MessageId, Headers: first.Headers, Body: first.Body})
	second := h.get(room)
	equal(h, "ID", second.MessageId, first.MessageId)
	equal(h, "due time", second.Headers[adapters.HeaderNotBefore], first.Headers[adapters.HeaderNotBefore])
	check(h, s.Publish(h.ctx, 2))
	equal(h, "the first value to arrive", take(h, r), 2)
}

func testDelayedCopyReachesOneGroup(h *host) {
	s := h.dial()
	a, b := s.subscribe(topic("t.*", "a"), 10), s.subscribe(topic("t.*", "b"), 10)
	s.send(topic("t.*", "a"), delayed("t.x", "copy", 10*time.Millisecond))
	m := a.read(1)[0]
	equal(h, "the copy", m.Name+" "+string(m.Body), "t.x copy")

	s.send(topic("t.*", ""), delayed("t.y", "all", 10*time.Millisecond))
	for _, r := range []reader{a, b} {
		m := r.read(1)[0]
		equal(h, "the delayed message", m.Name+" "+string(m.Body), "t.y all")
	}
}

// A delay queue stalls once 32 of its due messages have nowhere to go.
func testUnheardDelayedTopicHoldsNothingUp(h *host) {
	s := h.dial()
	r := s.subscribe(topic("heard", ""), 1)
	var batch []adapters.Message
	for range 200 {
		batch = append(batch, delayed("unheard", "", 10*time.Millisecond))
	}
	s.send(topic("*", ""), append(batch, delayed("heard", "", 10*time.Millisecond))...)
	equal(h, "name", r.read(1)[0].Name, "heard")
	h.awaitReady("chanmq.topic-due.amq.topic", 0)
}

func testDelayToLongestQueueName(h *host) {
	for _, letter := range []string{"q", "é"} {
		for _, h.cfg.Queue.Quorum = range []bool{false, true} {
			name := fmt.Sprint(h.cfg.Queue.Quorum)
			for c := must(h.cfg.Connector())(h); ; name += letter {
				if _, err := c.Check(queue(name + letter)); err != nil {
					break
				}
			}
			h.dial().send(queue(name), delayed(name, "x", time.Millisecond))
			equal(h, "body", string(h.get(name).Body), "x")
		}
	}
}

func testDeliveryLimitDropsNothing(h *host) {
	h.declare("theirs", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": 20})
	h.put("", "theirs", amqp.Publishing{MessageId: "id", Type: "order", Headers: amqp.Table{"n": int32(7)}})
	r := h.dial().subscribe(queue("theirs"), 1)
	for attempt := 1; attempt <= 40; attempt++ {
		m := r.read(1)[0]
		first := 1
		if text := m.Header[adapters.HeaderAttempt]; text != "" {
			must(fmt.Sscan(text, &first))(h)
		}
		equal(h, "attempt", first+max(m.Deliveries, 1)-1, attempt)
		if attempt < 40 {
			r.settle(adapters.Release, m)
		}
	}
	check(h, r.Close(h.ctx))
	d := h.get("theirs")
	equal(h, "the copy", fmt.Sprintf("%s %s %#v", d.MessageId, d.Type, d.Headers["n"]), "id order 7")
	h.awaitReady("theirs", 0)

	h.cfg.Queue.Quorum, h.cfg.DeliveryLimit = true, -1
	s := h.dial()
	s.send(queue("ours"), numbered("ours", 1)...)
	r = s.subscribe(queue("ours"), 1)
	for returns := range 30 {
		m := r.read(1)[0]
		equal(h, "deliveries", max(m.Deliveries, 1), returns+1)
		r.settle(adapters.Release, m)
	}
}
