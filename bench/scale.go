package main

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/chanmq/chanmq/bench/internal/trial"
)

func extraColumn(title string, format func(float64) string) column {
	return figure(title, func(r row) float64 { return r.extra(title) }, format)
}

const (
	peakHeap       = "Peak live heap"
	roleOnce  role = "1× the messages"
	leastKept      = 0.85 // of the rate, at ten times the messages
)

var growthTable = &table{
	section: "scale", title: "Ten times the messages", rounds: 3, share: 0.25,
	about: "The job, for a count and for ten times that count. The heap is what the collector found alive, above its level before the run.",
	columns: []column{
		brokerColumn,
		figure("Messages", func(r row) float64 {
			return r.median(func(r trial.Result) float64 { return float64(r.Count) })
		}, func(n float64) string { return scaled(n, 1000, "", "k", "M") }),
		rateColumn, extraColumn(peakHeap, size), ratioColumn, targetColumn,
	},
	matches: func(_ *config, s *system) []match {
		return []match{{name: "growth", counted: true, contenders: []contender{
			{name: "chanmq 1x", role: roleOnce, run: watchingHeap(ourJob(s))},
			{name: "chanmq 10x", times: 10, versus: roleOnce, target: leastKept, run: watchingHeap(ourJob(s))},
		}}}
	},
}

func liveHeap() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// collect frees all garbage: what is in a sync.Pool outlives one collection.
func collect() {
	runtime.GC()
	runtime.GC()
}

func watchingHeap(run func(*trial.T)) func(*trial.T) {
	return func(t *trial.T) {
		collect()
		base, peak := liveHeap(), make(chan float64)
		t.Go(func() {
			for highest, tick := base, time.Tick(5*time.Millisecond); ; {
				select {
				case <-tick:
					highest = max(highest, liveHeap())
				case peak <- max(highest, liveHeap()):
				case <-t.Context().Done():
					return
				}
			}
		})
		run(t)
		select {
		case highest := <-peak:
			t.Record(peakHeap, highest-base)
		case <-t.Context().Done():
		}
	}
}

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
	section: "scale", title: "Idle bindings", rounds: 1, share: 3,
	about: "Receivers, each with a `range` loop, and as many senders, on queues of their own with nothing to carry. " +
		"Memory is heap and stacks. Afterwards a value is passed through each pair.",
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
