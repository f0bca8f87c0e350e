// Bench times chanmq beside its peers and beside clients tuned by hand, and
// prints Markdown tables. It runs on Unix.
//
//	go run .                                    # everything
//	go run . -sections job -chart job.svg
//	go run . -sections wide -brokers nsq,amqp -run 'Pipe|4 KiB'
//	go run . -sections job -brokers nats -run chanmq -alone -cpuprofile cpu.out
//
// Brokers are other processes on loopback, and each run gets an empty one. The
// contenders of a case take turns, round after round, and a table shows their
// medians. A run fails unless every value arrived once and intact; the other
// runs go on, and the exit status is 1. A missed target is not a failure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/chanmq/chanmq/bench/internal/broker"
)

func main() {
	broker.ServeIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, log io.Writer) (err error) {
	config, err := parseFlags(args, log)
	if err != nil {
		return err
	}
	r := &runner{config: config, out: out, log: log, farm: broker.Farm{HTTPSQS: config.httpsqs}}
	defer func() { err = errors.Join(err, r.farm.Close()) }()
	if len(r.schemes()) == 0 {
		return errors.New("no case fits the flags; -list shows the names")
	}
	if config.list {
		r.printNames()
		return nil
	}
	if err := r.printSetting(args); err != nil {
		return err
	}
	stopProfiles, err := startProfiles(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopProfiles()) }()

	for _, table := range config.tables {
		rows := r.runTable(ctx, table)
		if table == jobTable && config.chart != "" {
			if err := os.WriteFile(config.chart, chart(rows), 0o644); err != nil { //nolint:gosec // for publishing
				return err
			}
		}
	}
	return errors.Join(append(r.failures, context.Cause(ctx))...)
}
