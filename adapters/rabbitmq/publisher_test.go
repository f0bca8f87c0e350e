package rabbitmq_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq"
)

func testAnyMetadataSurvives(h *host) {
	h.declare("other", nil)
	sent := adapters.Message{
		Name: "q", ID: strings.Repeat("i", 300), Body: bytes.Repeat([]byte{0, 0xCE, 1}, 200_000),
		Header: map[string]string{
			"": "empty", "CC": "other", "BCC": "other", "x-death": "text", "x-delivery-count": "99", "\xff": "\xfe\r\n",
			"Chanmq-Timeout": "5", "Chanmq-Escaped-1": "a=b", strings.Repeat("k=", 200): "long",
			rabbitmq.HeaderPriority: "007", "big": strings.Repeat("v", 100_000),
		},
	}
	s := h.dial()
	s.send(queue("q"), sent, adapters.Message{Name: "q"})
	got := s.subscribe(queue("q"), 2).read(2)
	if m := got[0]; m.ID != sent.ID || !bytes.Equal(m.Body, sent.Body) || !maps.Equal(m.Header, sent.Header) || m.Deliveries > 1 || m.Timeout != 0 {
		h.Errorf("the message changed: ID %.10s, %d bytes, delivery %d, headers %.20q", m.ID, len(m.Body), m.Deliveries, m.Header)
	}
	if m := got[1]; len(m.Body) > 0 || m.Header != nil {
		h.Errorf("the empty message came as %+v", m)
	}
	h.awaitReady("other", 0)
}

func testBadMessageCostsNoOther(h *host) {
	h.cfg.MaxMessageSize = 1000
	s := h.dial()
	r := s.subscribe(topic(">", ""), 10)
	batch := []adapters.Message{
		{Name: "first"},
		{Name: "body", Body: make([]byte, 1001)},
		{Name: "header", Header: map[string]string{"k": strings.Repeat("v", 128<<10)}},
		{Name: strings.Repeat("n", 256)},
		{Name: "last", Body: make([]byte, 1000)},
	}
	check(h, s.publish(topic(">", ""), batch))
	for i, want := range []error{nil, adapters.ErrTooLarge, adapters.ErrTooLarge, adapters.ErrInvalidName, nil} {
		wantError(h, batch[i].Err, want)
	}
	got := r.read(2)
	equal(h, "names", got[0].Name+" "+got[1].Name, "first last")
}

func testBrokersOwnSizeLimit(h *host) {
	s := h.dial()
	wantError(h, s.publish(queue("q"), []adapters.Message{{Name: "q", Body: make([]byte, nodeMaxMessageSize+1)}}), adapters.ErrTooLarge)
	s.send(queue("q"), numbered("q", 1)...) // on the same connection
}

func testFullQueueRefusesOnlyTheExcess(h *host) {
	h.cfg.Queue.Args = amqp.Table{amqp.QueueMaxLenArg: 5}
	batch := numbered("q", 20)
	check(h, h.dial().publish(queue("q"), batch))
	for i, m := range batch {
		if i < 5 {
			check(h, m.Err)
			equal(h, "body", string(h.get("q").Body), string(m.Body))
		} else {
			wantError(h, m.Err, adapters.ErrFull)
		}
	}
}

func testDeletedQueueIsNotConfirmed(h *host) {
	p := must(h.dial().conn.Publisher(h.ctx, queue("q")))(h)
	must(h.channel().QueueDelete("q", false, false, false))(h)
	if err := p.Publish(h.ctx, numbered("q", 10))(h.ctx); err == nil || adapters.Permanent(err) {
		h.Errorf("got %v, want an error that passes", err)
	}
}

func testWildcards(h *host) {
	s := h.dial()
	names := []string{"a", "a.b", "a.b.c", "a.#", "#", "b"}
	want := map[string]string{
		"a.>": "a.b a.b.c a.#", "a.*": "a.b a.#", "a.#": "a.#", "#": "#", "*": "a # b", ">": strings.Join(names, " "),
	}
	readers := map[string]reader{}
	for pattern := range want {
		readers[pattern] = s.subscribe(topic(pattern, "g"), 10)
	}
	var batch []adapters.Message
	for _, name := range names {
		batch = append(batch, adapters.Message{Name: name})
	}
	s.send(topic(">", ""), batch...)
	for pattern, r := range readers {
		s.send(topic(pattern, "g"), adapters.Message{Name: "end"})
		var got []string
		for m := r.read(1)[0]; m.Name != "end"; m = r.read(1)[0] {
			got = append(got, m.Name)
		}
		equal(h, pattern, strings.Join(got, " "), want[pattern])
	}
}

// What a plain client sees of our messages is a format.
func testWireFormat(h *host) {
	h.declare("q", nil)
	s := h.dial()
	group := topic("t.*", "g")
	for _, c := range []struct {
		to   adapters.Address
		sent adapters.Message
		from string
		want string
	}{
		{
			queue("q"), adapters.Message{Name: "q", ID: "1", ContentType: "application/json"},
			"q", `mode=2 id=1 type=application/json priority=0 reply= corr= expiration= map[]`,
		},
		{
			queue("q"), adapters.Message{Name: "q", Header: map[string]string{"Tenant": "acme", "CC": "a=b", rabbitmq.HeaderPriority: "9"}},
			"q", `mode=2 id= type= priority=9 reply= corr= expiration= map[Chanmq-Escaped-1:CC=a=b Tenant:acme]`,
		},
		{
			queue("q"), adapters.Message{Name: "q", ID: strings.Repeat("i", 256)},
			"q", `mode=2 id= type= priority=0 reply= corr= expiration= map[Chanmq-Long-Id:` + strings.Repeat("i", 256) + `]`,
		},
		{
			group, adapters.Message{Name: "t.x"},
			"chanmq.group.g.t.*", `mode=2 id= type= priority=0 reply= corr= expiration= map[Chanmq-Routing-Key:t.x]`,
		},
		{
			adapters.Address{Kind: adapters.Service, Name: "q"}, adapters.Message{Name: "q", ReplyTo: "abc", CorrelationID: "7", Timeout: time.Minute},
			"q", `mode=0 id= type= priority=0 reply=chanmq.inbox.abc corr=7 expiration=60000 map[Chanmq-Timeout:60000]`,
		},
	} {
		s.send(c.to, c.sent)
		d := h.get(c.from)
		equal(h, "on the wire", fmt.Sprintf("mode=%d id=%s type=%s priority=%d reply=%s corr=%s expiration=%s %v",
			d.DeliveryMode, d.MessageId, d.ContentType, d.Priority, d.ReplyTo, d.CorrelationId, d.Expiration, d.Headers), c.want)
	}
}

func testOnlyUnroutedRequestsHaveNoResponders(h *host) {
	s := h.dial()
	s.subscribe(adapters.Address{Kind: adapters.Survey, Name: "s.heard", Subscriber: "s"}, 1)
	batch := make([]adapters.Message, 100)
	for i := range batch {
		batch[i] = adapters.Message{Name: []string{"s.heard", "s.unheard"}[i%2], CorrelationID: fmt.Sprint(i)}
	}
	check(h, s.publish(adapters.Address{Kind: adapters.Survey, Name: "s.*"}, batch))
	for i, m := range batch {
		wantError(h, m.Err, []error{nil, adapters.ErrNoResponders}[i%2])
	}
}

func testReplyWithNowhereToGo(h *host) {
	h.declare("full", amqp.Table{amqp.QueueMaxLenArg: 0, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish})
	h.dial().send(adapters.Address{Kind: adapters.Inbox},
		adapters.Message{Name: "gone"}, adapters.Message{Name: "full"}, adapters.Message{Name: "\xff"},
		adapters.Message{Name: "amq.rabbitmq.reply-to.gone"})
}
