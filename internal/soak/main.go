// Command soak moves numbered jobs through real brokers while links, brokers and workers fail, and checks that every
// confirmed job ends up acked or in the failure queue, and that the clients' heaps and goroutines stay flat.
//
// This process runs the broker, the faults and the ledger. The sender and the workers are child processes, so that they
// can be killed, and measured apart from an embedded broker. Run it as scripts/soak.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/chanmq/chanmq/internal/servers"
)

func main() {
	run := soakAll
	if os.Getenv(roleVariable) != "" {
		run = playRole
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soakAll() error {
	var p plan
	names := flag.String("brokers", "", "some of jetstream,nsq,rabbitmq,httpsqs (default all, one after another)")
	flag.DurationVar(&p.length, "time", 0, "how long to send for (default 30s, or what -messages or -faults need)")
	flag.IntVar(&p.messages, "messages", 0, fmt.Sprintf("how many to send (default %d a second)", defaultRate))
	flag.IntVar(&p.faults, "faults", 0, fmt.Sprintf("how many to cause (default one for %d messages)", messagesPerFault))
	flag.Uint64Var(&p.seed, "seed", 0, "fixes the faults and the workers' dice, but not their timing (default random)")
	flag.BoolVar(&p.verbose, "v", false, "print each fault and the clients' logs")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	}
	if p.seed == 0 {
		p.seed = 1 + rand.Uint64N(1e9)
	}
	if err := p.complete(); err != nil {
		return err
	}
	chosen, err := chooseBrokers(*names)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var failed []string
	for _, b := range chosen {
		fmt.Printf("%s: %d messages and %d faults over %v, seed %d\n", b.name, p.messages, p.faults, p.length, p.seed)
		switch err := soak(ctx, b, p); {
		case err == nil:
			fmt.Println("  ok")
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, servers.ErrNoRabbitMQ) && *names == "":
			fmt.Println("  left out:", err)
		default:
			fmt.Println("  FAILED:", strings.ReplaceAll(err.Error(), "\n", "\n          "))
			failed = append(failed, b.name)
		}
	}
	if failed != nil {
		return fmt.Errorf("failed on %s", strings.Join(failed, ", "))
	}
	return nil
}
