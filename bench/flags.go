package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chanmq/chanmq/bench/internal/hand"
)

type config struct {
	tables  []*table
	systems []*system
	pattern *regexp.Regexp
	alone   bool

	rounds   int
	time     time.Duration
	bindings int
	httpsqs  string

	chart, cpuProfile, memProfile string
	list, verbose                 bool
}

// tables are in the order of the output.
var tables = []*table{jobTable, latencyTable, rpcTable, codecTable, wideTable, ceilingTable, growthTable, idleTable, allocsTable}

func parseFlags(args []string, log io.Writer) (*config, error) {
	var c config
	section, scheme := func(t *table) string { return t.section }, func(s *system) string { return s.scheme }
	f := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.SetOutput(log)
	sections := f.String("sections", joinNames(tables, section), "the sections to run")
	brokers := f.String("brokers", joinNames(systems, scheme), "the brokers to run on")
	pattern := f.String("run", "", "run only the contenders whose BROKER/CASE/CONTENDER matches this `regexp`, and their baselines")
	f.BoolVar(&c.alone, "alone", false, "leave out the baselines that -run does not match")
	f.BoolVar(&c.list, "list", false, "print the selected names, and run nothing")
	f.IntVar(&c.rounds, "rounds", 0, "runs of each contender (default: up to 9, by section)")
	f.DurationVar(&c.time, "time", time.Second, "length of a run in job; other sections take a part of it, wide a fifth")
	f.IntVar(&c.bindings, "bindings", 1000, "idle bindings in scale; HTTPSQS gets a tenth")
	f.StringVar(&c.httpsqs, "httpsqs", "", "use the real HTTPSQS at this `URL`: httpsqs://[:password@]host:port")
	f.StringVar(&c.chart, "chart", "", "draw the job's ratios in this SVG `file`")
	f.StringVar(&c.cpuProfile, "cpuprofile", "", "write a CPU profile, with each run's name in the label \"run\", to this `file`")
	f.StringVar(&c.memProfile, "memprofile", "", "write an allocation profile to this `file`")
	f.BoolVar(&c.verbose, "v", false, "print each run, and chanmq's log, to standard error")
	if err := f.Parse(args); err != nil {
		return nil, err
	}

	var errs [4]error
	c.tables, errs[0] = pick("-sections", *sections, tables, section)
	c.systems, errs[1] = pick("-brokers", *brokers, systems, scheme)
	c.pattern, errs[2] = regexp.Compile(*pattern)
	if c.httpsqs != "" {
		_, _, errs[3] = hand.SplitHTTPSQS(c.httpsqs)
	}
	switch err := errors.Join(errs[:]...); {
	case err != nil:
		return nil, err
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; select with -sections, -brokers and -run", f.Arg(0))
	case c.rounds < 0 || c.time < time.Millisecond || c.bindings < 10:
		return nil, errors.New("-rounds must not be negative, -time must be 1ms or more, and -bindings 10 or more")
	case c.chart != "" && !slices.Contains(c.tables, jobTable):
		return nil, errors.New("-chart needs the section job")
	}
	return &c, nil
}

func joinNames[T any](all []T, name func(T) string) string {
	var names []string
	for _, v := range all {
		names = append(names, name(v))
	}
	return strings.Join(slices.Compact(names), ",")
}

// pick returns the members of all that a list between commas names.
func pick[T any](flagName, list string, all []T, name func(T) string) ([]T, error) {
	wanted := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for _, want := range wanted {
		if !slices.ContainsFunc(all, func(v T) bool { return name(v) == want }) {
			return nil, fmt.Errorf("%s: %q is not one of %s", flagName, want, joinNames(all, name))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !slices.Contains(wanted, name(v)) }), nil
}
