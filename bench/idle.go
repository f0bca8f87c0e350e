package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/chanmq/chanmq/bench/internal/trial"
)

const (
	idleCount     = "Bindings of each kind"
	receiverBytes = "Memory for each receiver"
	senderBytes   = "Memory for each sender"
	idleCPU       = "CPU, of one core"

	mostIdleBytes = 100 << 10
	mostIdleCPU   = 0.01 // less cannot be told from the runtime's own work
	mostPollCPU   = 0.05
)

var idleTable = &table{
	section: "scale", title: "Idle bindings", rounds: 1, share: 5,
	about: "Receivers, each with a `range` loop, and as many senders, on queues of their own with nothing to carry. " +
		"Memory is heap and stacks. CPU is over 5 s, which holds one heartbeat of each socket. Afterwards a value is passed through each pair.",
	columns: []column{
		brokerColumn, extraColumn(idleCount, func(n float64) string { return fmt.Sprint(n) }),
		extraColumn(receiverBytes, size), extraColumn(senderBytes, size),
		extraColumn(idleCPU, func(part float64) string { return digits(100*part) + "%" }),
		text("Memory at most", func(r row) string {
			most := max(r.extra(receiverBytes), r.extra(senderBytes))
			return verdict(size(mostIdleBytes), most, most <= mostIdleBytes)
		}),
		text("CPU under", func(r row) string {
			return verdict(percent(r.target), r.extra(idleCPU), r.extra(idleCPU) < r.target)
		}),
	},
	matches: func(c *config, s *system) []match {
		count, limit := c.bindings, mostIdleCPU
		if s == httpSQS {
			count, limit = count/10, mostPollCPU
		}
		return []match{{name: "idle", count: count, many: true, contenders: []contender{{name: "chanmq", target: limit, run: idling(s)}}}}
	},
}

func footprint() float64 {
	collect()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

func idling(s *system) func(*trial.T) {
	return func(t *trial.T) {
		e := ours[Order]{system: s}.open(t, orders)
		queues, outlets := make([]string, t.Count), make([]outlet[Order], t.Count)
		bindAll := func(figure string, bind func(i int)) {
			before := footprint()
			overlapped(t, t.Count, bind)
			t.Record(figure, (footprint()-before)/float64(t.Count))
		}
		bindAll(receiverBytes, func(i int) { queues[i] = t.Name(); e.recv(queues[i]) })
		bindAll(senderBytes, func(i int) { outlets[i] = e.send(queues[i]) })

		time.Sleep(t.Time / 2) // lets polling back off
		cpu, start := t.CPU(), time.Now()
		time.Sleep(t.Time)
		t.Record(idleCPU, float64(t.CPU()-cpu)/float64(time.Since(start)))
		t.Record(idleCount, float64(t.Count))
		t.Measure(func() { pump(t, orders, 1, outlets...) })
	}
}
