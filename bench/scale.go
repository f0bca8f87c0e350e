package main

import (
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
	section: "scale", title: "Ten times the messages", rounds: 5, share: 0.25,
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
