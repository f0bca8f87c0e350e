package main

import (
	"math"
	"slices"
	"time"

	"github.com/chanmq/chanmq/bench/internal/trial"
)

// A row is one contender's results in one match. A figure that cannot be had,
// because a run failed or was not selected, is NaN.
type row struct {
	contender
	system  *system
	match   string
	results []trial.Result
	err     error
	rivals  []row // the whole match
}

func (r row) median(of func(trial.Result) float64) float64 {
	if r.err != nil || len(r.results) == 0 {
		return math.NaN()
	}
	var values []float64
	for _, result := range r.results {
		values = append(values, of(result))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (r row) rate() float64 { return r.median(trial.Result.Rate) }

// cpu is in seconds for each value.
func (r row) cpu() float64 {
	return r.median(func(r trial.Result) float64 { return r.CPU.Seconds() / float64(r.Count) })
}

func (r row) allocs() float64 {
	return r.median(func(r trial.Result) float64 { return float64(r.Allocs) / float64(r.Count) })
}

func (r row) extra(name string) float64 {
	return r.median(func(r trial.Result) float64 { return r.Extra[name] })
}

// latency is in seconds. It pools the rounds, as one has too few values for a high quantile.
func (r row) latency(quantile float64) float64 {
	var all []time.Duration
	for _, result := range r.results {
		all = append(all, result.Latencies...)
	}
	if r.err != nil || len(all) == 0 {
		return math.NaN()
	}
	slices.Sort(all)
	return all[int(math.Ceil(quantile*float64(len(all))))-1].Seconds()
}

// best returns the match's fastest row with a role. It has no results if there
// is none, or if one of them failed, which might have been the fastest.
func (r row) best(role role) (best row) {
	for _, rival := range r.rivals {
		switch {
		case role == "" || rival.role != role:
		case rival.err != nil:
			return row{}
		case best.results == nil || rival.rate() > best.rate():
			best = rival
		}
	}
	return best
}

func (r row) ratioTo(role role) float64 { return r.rate() / r.best(role).rate() }
