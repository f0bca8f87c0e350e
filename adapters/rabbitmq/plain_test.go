package rabbitmq_test

import (
	"context"
	"log/slog"
	"maps"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// open connects through the whole library.
func (h *host) open() *chanmq.Conn {
	h.Helper()
	conn := must(chanmq.OpenBroker(h.ctx, h.cfg, chanmq.WithLogger(slog.New(slog.DiscardHandler))))(h)
	h.Cleanup(func() { check(h, conn.Close()) })
	return conn
}

func testPlainPublisher(h *host) {
	r := must(bind.Recv(h.ctx, h.open(), bind.Topic[Order]("orders.>")))(h)
	h.put("amq.topic", "orders.eu.new", amqp.Publishing{
		Body: []byte(`{"ID":7}`), MessageId: "m7", Priority: 4,
		Headers: amqp.Table{
			"text": "é", "bytes": []byte("raw"), "bool": true, "void": nil,
			"int8": int8(-8), "uint8": uint8(200), "int16": int16(-16), "uint16": uint16(60000),
			"int32": int32(-32), "uint32": uint32(4e9), "int64": int64(-1 << 60),
			"float32": float32(0.1), "float64": 2.5, "decimal": amqp.Decimal{Scale: 2, Value: -1234},
			"time":  time.Unix(1e9, 0),
			"table": amqp.Table{"list": []any{int32(1), "2", nil, false}},
		},
	})
	m := next(h, r.C)
	m.Ack()
	equal(h, "value", m.Value, Order{ID: 7})
	equal(h, "name and ID", m.Name+" "+m.ID, "orders.eu.new m7")
	if want := (bind.Header{
		"text": "é", "bytes": "raw", "bool": "true", "void": "",
		"int8": "-8", "uint8": "200", "int16": "-16", "uint16": "60000",
		"int32": "-32", "uint32": "4000000000", "int64": "-1152921504606846976",
		"float32": "0.1", "float64": "2.5", "decimal": "-12.34",
		"time": "2001-09-09T01:46:40Z", "table": `{"list":[1,"2",null,false]}`, "Amqp-Priority": "4",
	}); !maps.Equal(m.Header, want) {
		h.Errorf("got headers %v, want %v", m.Header, want)
	}
}

func testPlainConsumer(h *host) {
	s := must(bind.Send(h.ctx, h.open(), bind.Queue[Order]("orders")))(h)
	h.declare("orders", nil) // as the tutorials do; it fails if ours is different
	check(h, s.Publish(h.ctx, Order{ID: 7}, bind.WithID("m7"), bind.WithHeader("Tenant", "acme")))
	d := h.get("orders")
	equal(h, "the message", string(d.Body)+" "+d.MessageId+" "+d.ContentType, `{"ID":7} m7 application/json`)
	if !maps.Equal(d.Headers, amqp.Table{"Tenant": "acme"}) {
		h.Errorf("got headers %v", d.Headers)
	}
}

var double = bind.Service[int, int]("rpc_queue")

// The server does what the one in RabbitMQ's RPC tutorial does.
func testCallingPlainServer(h *host) {
	client := must(bind.Client(h.ctx, h.open(), double))(h)
	_, err := client.Call(h.ctx, 1)
	wantError(h, err, chanmq.ErrNoResponders)

	ch := h.channel()
	must(ch.QueueDeclare("rpc_queue", true, true, false, false, nil))(h)
	requests := must(ch.Consume("rpc_queue", "", false, false, false, false, nil))(h)
	for n := range 3 {
		answer := client.Go(h.ctx, n)
		d := next(h, requests)
		body := strconv.Itoa(2 * must(strconv.Atoi(string(d.Body)))(h))
		check(h, ch.Publish("", d.ReplyTo, false, false, amqp.Publishing{ContentType: "text/plain", CorrelationId: d.CorrelationId, Body: []byte(body)}))
		check(h, d.Ack(false))
		equal(h, "the answer", must(answer.Wait(h.ctx))(h), 2*n)
	}
}

// The client does what the tutorial's does, and then uses direct reply-to.
func testServingPlainClient(h *host) {
	server := must(bind.Serve(h.ctx, h.open(), double))(h)
	go func() {
		_ = server.Each(1, func(_ context.Context, r *bind.Request[int, int]) (int, error) { return 2 * r.Value, nil })
	}()
	ch := h.channel()
	for _, replyTo := range []string{must(ch.QueueDeclare("", false, false, true, false, nil))(h).Name, "amq.rabbitmq.reply-to"} {
		replies := must(ch.Consume(replyTo, "", true, false, false, false, nil))(h)
		check(h, ch.Publish("", "rpc_queue", false, false, amqp.Publishing{CorrelationId: "Any Text", ReplyTo: replyTo, Body: []byte("21")}))
		d := next(h, replies)
		equal(h, "the reply", d.CorrelationId+" "+string(d.Body), "Any Text 42")
	}
}
