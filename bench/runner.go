package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/chanmq/chanmq/bench/internal/broker"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

type runner struct {
	*config
	farm     broker.Farm
	out, log io.Writer
	failures []error
}

func runName(s *system, m match, c contender) string { return s.scheme + "/" + m.name + "/" + c.name }

func (r *runner) systemsOf(t *table) []*system {
	if t.brokerless {
		return []*system{memory}
	}
	return r.systems
}

// selected returns a table's matches on one broker, with only the contenders that the flags ask for.
func (r *runner) selected(t *table, s *system) []match {
	var matches []match
	for _, m := range t.matches(r.config, s) {
		named := func(c contender) bool { return r.pattern.MatchString(runName(s, m, c)) }
		all := slices.Clone(m.contenders)
		m.contenders = slices.DeleteFunc(m.contenders, func(c contender) bool {
			needed := slices.ContainsFunc(all, func(o contender) bool { return c.role != "" && o.versus == c.role && named(o) })
			return !named(c) && (r.alone || !needed)
		})
		if len(m.contenders) > 0 {
			matches = append(matches, m)
		}
	}
	return matches
}

// schemes lists the brokers that have something to run.
func (r *runner) schemes() (schemes []string) {
	for _, t := range r.tables {
		for _, s := range r.systemsOf(t) {
			if len(r.selected(t, s)) > 0 {
				schemes = append(schemes, s.scheme)
			}
		}
	}
	return schemes
}

func (r *runner) printNames() {
	for _, t := range r.tables {
		for _, s := range r.systemsOf(t) {
			for _, m := range r.selected(t, s) {
				for _, c := range m.contenders {
					fmt.Fprintf(r.out, "%-8s%s\n", t.section, runName(s, m, c))
				}
			}
		}
	}
}

// runTable prints each row as soon as its match is over.
func (r *runner) runTable(ctx context.Context, t *table) (all []row) {
	p := printer{table: t, out: r.out}
	for _, s := range r.systemsOf(t) {
		for _, m := range r.selected(t, s) {
			rows := r.runMatch(ctx, t, s, m)
			if ctx.Err() != nil {
				return all
			}
			p.print(rows)
			all = append(all, rows...)
		}
	}
	return all
}

func (r *runner) runMatch(ctx context.Context, t *table, s *system, m match) []row {
	plan := m.plan(r.time, t.share)
	rows := make([]row, len(m.contenders))
	for i, c := range m.contenders {
		rows[i] = row{system: s, match: m.name, contender: c, rivals: rows}
	}
	for i := 0; m.counted && plan.Count == 0 && i < len(rows); i++ {
		plan.Count, rows[i].err = r.calibrate(ctx, s, m, rows[i].contender, plan)
	}
	rounds := t.rounds
	if r.rounds > 0 {
		rounds = r.rounds
	}
	for round := range rounds {
		for turn := range rows {
			row := &rows[(round+turn)%len(rows)] // nobody always goes first
			if row.err != nil {
				continue
			}
			plan := plan
			plan.Count *= max(row.times, 1)
			var result trial.Result
			if result, row.err = r.runOnce(ctx, s, m, row.contender, plan); row.err == nil {
				row.results = append(row.results, result)
			}
		}
	}
	return rows
}

// calibrate finds a count that keeps c busy for about the planned time.
func (r *runner) calibrate(ctx context.Context, s *system, m match, c contender, plan trial.Plan) (int, error) {
	const least, most = 128, 1 << 21
	for plan.Count = least; ; plan.Count *= 8 {
		result, err := r.runOnce(ctx, s, m, c, plan)
		if err != nil {
			return 0, err
		}
		if fits := int(result.Rate() * plan.Time.Seconds()); fits < 4*plan.Count || plan.Count*8 > most {
			return min(max(fits, least), most), nil
		}
	}
}

func (r *runner) runOnce(ctx context.Context, s *system, m match, c contender, plan trial.Plan) (result trial.Result, err error) {
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	name, began := runName(s, m, c), time.Now()
	lease, err := r.farm.Lease(s.scheme, m.slow)
	if err == nil {
		t := trial.New(plan, lease.URL)
		if r.verbose {
			t.Log = r.log
		}
		pprof.Do(ctx, pprof.Labels("run", name), func(ctx context.Context) { result, err = t.Run(ctx, c.run) })
		err = errors.Join(err, lease.Release(t.Names()))
	}
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case err != nil:
		fmt.Fprintf(r.log, "FAILED %s: %.2000v\n", name, err)
		r.failures = append(r.failures, fmt.Errorf("%s failed", name))
	case r.verbose:
		fmt.Fprintf(r.log, "%s: %d in %v, %.0f/s (%v in all)\n", name, result.Count,
			result.Elapsed.Round(time.Millisecond), result.Rate(), time.Since(began).Round(time.Millisecond))
	}
	return result, err
}
