package rabbitmq_test

import (
	"errors"
	"strconv"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/faultproxy"
)

// take acks the next message and returns its value.
func take[T any](h *host, r *bind.Receiver[T]) T {
	h.Helper()
	m := next(h, r.C)
	m.Ack()
	return m.Value
}

func awaitEvent(h *host, events <-chan chanmq.Event, kind chanmq.EventKind) {
	h.Helper()
	for e := next(h, events); e.Kind != kind; {
		e = next(h, events)
	}
}

func roundTrip(h *host, conn *chanmq.Conn, from, to bind.Address[int]) {
	h.Helper()
	r := must(bind.Recv(h.ctx, conn, to))(h)
	check(h, must(bind.Send(h.ctx, conn, from))(h).Publish(h.ctx, 7))
	equal(h, "value", take(h, r), 7)
}

func testExistingQueuesAreUsedAsTheyAre(h *host) {
	h.cfg.Queue.Args = amqp.Table{amqp.QueueMaxLenArg: 1000}
	conn := h.open()
	for name, args := range map[string]amqp.Table{
		"quorum": {amqp.QueueTypeArg: amqp.QueueTypeQuorum},
		"odd":    {"x-max-priority": 3, amqp.QueueMessageTTLArg: 600_000, "x-dead-letter-exchange": "elsewhere"},
	} {
		h.declare(name, args)
		roundTrip(h, conn, bind.Queue[int](name), bind.Queue[int](name))
		h.declare(name, args)
	}
}

func testQueueChoices(h *host) {
	h.cfg.Queue.Args = amqp.Table{"x-max-priority": 9, "x-queue-mode": "lazy"}
	h.cfg.Queues = map[string]rabbitmq.Queue{"scratch": {Transient: true}}
	conn, jobs := h.open(), bind.Queue[int]("jobs")
	s := must(bind.Send(h.ctx, conn, jobs))(h)
	must(bind.Send(h.ctx, conn, bind.Queue[int]("scratch")))(h)

	// Declaring again fails unless it is the same.
	h.declare("jobs", h.cfg.Queue.Args)
	must(h.channel().QueueDeclare("scratch", false, false, false, false, nil))(h)

	for _, n := range []int{1, 9, 5} {
		check(h, s.Publish(h.ctx, n, bind.WithHeader(rabbitmq.HeaderPriority, strconv.Itoa(n))))
	}
	r := must(bind.Recv(h.ctx, conn, jobs))(h)
	equal(h, "order", [3]int{take(h, r), take(h, r), take(h, r)}, [3]int{9, 5, 1})
}

func testLengthLimitIsBackPressure(h *host) {
	const total = 30
	h.cfg.Queue.Args = amqp.Table{amqp.QueueMaxLenArg: 5}
	conn, jobs := h.open(), bind.Queue[int]("jobs")
	s := must(bind.Send(h.ctx, conn, jobs))(h)
	for n := range total {
		s.C <- n
	}
	h.awaitReady("jobs", 5)
	r, seen := must(bind.Recv(h.ctx, conn, jobs))(h), map[int]bool{}
	for len(seen) < total {
		seen[take(h, r)] = true
	}
	check(h, s.Flush(h.ctx))
}

func testKindsOfExchange(h *host) {
	a, b := bind.Topic[int]("a"), bind.Topic[int]("b")

	check(h, h.channel().ExchangeDeclare("theirs", amqp.ExchangeTopic, false, false, false, false, amqp.Table{"alternate-exchange": "x"}))
	h.cfg.Exchange = rabbitmq.Exchange{Name: "theirs"}
	roundTrip(h, h.open(), a, bind.Topic[int]("*").Group("g"))

	h.cfg.Exchange = rabbitmq.Exchange{Name: "all", Kind: amqp.ExchangeFanout}
	roundTrip(h, h.open(), a, b)

	h.cfg.Exchange = rabbitmq.Exchange{Name: "exact", Kind: amqp.ExchangeDirect}
	conn := h.open()
	roundTrip(h, conn, a, a.Group("g"))
	_, err := bind.Recv(h.ctx, conn, bind.Topic[int]("*"))
	wantError(h, err, errors.ErrUnsupported)

	h.cfg.Exchange = rabbitmq.Exchange{Name: "amq.headers", BindArgs: amqp.Table{"Region": "eu"}}
	conn = h.open()
	r, s := must(bind.Recv(h.ctx, conn, a))(h), must(bind.Send(h.ctx, conn, a))(h)
	check(h, s.Publish(h.ctx, 1, bind.WithHeader("Region", "us")))
	check(h, s.Publish(h.ctx, 2, bind.WithHeader("Region", "eu")))
	equal(h, "value", take(h, r), 2)
}

func testSetupRunsBeforeBindingsResume(h *host) {
	proxy := must(faultproxy.New(h.node.Addr()))(h)
	h.Cleanup(proxy.Close)
	var runs atomic.Int32
	h.cfg.URL = h.url("guest:guest", proxy.Addr())
	h.cfg.Setup = func(ch *amqp.Channel) error {
		defer runs.Add(1)
		// This would be refused if a binding had made the queue first.
		if _, err := ch.QueueDeclare("q", true, false, false, false, amqp.Table{"x-max-priority": 2}); err != nil {
			return err
		}
		return ch.QueueBind("q", "", "amq.fanout", false, nil)
	}
	r := must(bind.Recv(h.ctx, h.open(), bind.Queue[int]("q")))(h)
	before := runs.Load()

	proxy.Freeze()
	must(h.channel().QueueDelete("q", false, false, false))(h)
	proxy.Cut()
	proxy.Thaw()
	eventually(h, "Setup to run again", func() bool { return runs.Load() > before })
	h.put("amq.fanout", "", amqp.Publishing{Body: []byte("7")})
	equal(h, "value", take(h, r), 7)
}

func testDeletedQueueIsDeclaredAgain(h *host) {
	conn, jobs, other := h.open(), bind.Queue[int]("jobs"), bind.Queue[int]("other")
	r, s := must(bind.Recv(h.ctx, conn, jobs))(h), must(bind.Send(h.ctx, conn, jobs))(h)
	events := conn.Events(h.ctx)
	for n := range 3 {
		must(h.channel().QueueDelete("jobs", false, false, false))(h)
		check(h, s.Publish(h.ctx, n))
		equal(h, "value", take(h, r), n)
		awaitEvent(h, events, chanmq.EventInterrupted)
	}
	roundTrip(h, conn, other, other)
	equal(h, "disconnects", conn.Stats().Disconnects, 0)
}

func testMemoryAlarm(h *host) {
	conn, jobs := h.open(), bind.Queue[int]("jobs")
	s, events := must(bind.Send(h.ctx, conn, jobs))(h), conn.Events(h.ctx)
	check(h, s.Publish(h.ctx, 1))

	const setWatermark = "vm_memory_monitor:set_vm_memory_high_watermark(%v)"
	h.eval(setWatermark, 0)
	defer h.eval(setWatermark, 0.6)
	eventually(h, "the alarm", func() bool { return h.eval("rabbit_alarm:get_alarms()") != "[]" })
	sent := s.Go(h.ctx, 2)
	awaitEvent(h, events, chanmq.EventBlocked)

	r := must(bind.Recv(h.ctx, conn, jobs))(h) // receiving goes on, which is what ends a real alarm
	equal(h, "value", take(h, r), 1)

	h.eval(setWatermark, 0.6)
	awaitEvent(h, events, chanmq.EventUnblocked)
	must(sent.Wait(h.ctx))(h)
	equal(h, "value", take(h, r), 2)
}

func testTemporaryQueuesDoNotPileUp(h *host) {
	awaitQueues := func(n int) {
		h.Helper()
		eventually(h, strconv.Itoa(n)+" queues", func() bool {
			return h.eval("length(rabbit_amqqueue:list(<<%q>>))", h.vhost) == strconv.Itoa(n)
		})
	}
	proxy := must(faultproxy.New(h.node.Addr()))(h)
	h.Cleanup(proxy.Close)
	h.cfg.URL = h.url("guest:guest", proxy.Addr())
	conn, status := h.open(), bind.Survey[int, int]("status")
	bindAll := func() []bind.Binding {
		return []bind.Binding{
			must(bind.Client(h.ctx, conn, status))(h),
			must(bind.Serve(h.ctx, conn, status))(h),
			must(bind.Recv(h.ctx, conn, bind.Topic[int]("t")))(h),
		}
	}
	bindings := bindAll()
	awaitQueues(3)
	for _, b := range bindings {
		check(h, b.Close())
	}
	awaitQueues(0)

	bindAll()
	proxy.Close() // the broker cannot tell this from the client's death
	awaitQueues(0)
}
