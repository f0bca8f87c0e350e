package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// roleVariable holds a role as JSON, and makes this program a client.
const roleVariable = "CHANMQ_SOAK_ROLE"

// role is what a client is to do. It reports on standard output, and drains once standard input ends.
type role struct {
	Name    string
	URL     string
	Sends   bool
	Queue   int // a worker's, in queues
	Seed    uint64
	Verbose bool
}

// verb is the first word of a report. A job's number follows it, or after measured a heap size and a goroutine count.
type verb string

const (
	confirmed verb = "confirmed" // this job and all before it
	acked     verb = "acked"
	retried   verb = "retried"
	rejected  verb = "rejected"
	postponed verb = "postponed"
	parked    verb = "parked"
	measured  verb = "measured"
)

type job struct {
	N    int
	Text string
}

func newJob(n int) job { return job{n, strings.Repeat(strconv.Itoa(n)+" +%é", 1+n%24)} }

func (j job) check() error {
	if j.N < 0 || j != newJob(j.N) {
		return fmt.Errorf("job %d arrived damaged", j.N)
	}
	return nil
}

// Jobs alternate between two queues, so that one worker lives to be measured even where a queue allows no second one.
var queues = [...]bind.Address[job]{bind.Queue[job]("even"), bind.Queue[job]("odd")}

func playRole() error {
	var r role
	if err := json.Unmarshal([]byte(os.Getenv(roleVariable)), &r); err != nil {
		return fmt.Errorf("read %s: %w", roleVariable, err)
	}
	if err := r.play(); err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	return goleak.Find()
}

func (r role) play() error {
	ctx, dismiss := context.WithCancel(context.Background())
	defer dismiss()
	allowances := make(chan int, 1)
	go func() {
		defer dismiss()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			n, _ := strconv.Atoi(lines.Text())
			select {
			case <-allowances: // superseded
			default:
			}
			allowances <- n
		}
	}()
	go measure(ctx)

	logger := slog.New(slog.DiscardHandler)
	if r.Verbose {
		logger = slog.With("client", r.Name)
	}
	conn, err := chanmq.Open(ctx, r.URL, chanmq.WithDialRetry(), chanmq.WithLogger(logger))
	if err != nil {
		return ignoreDismissal(err)
	}
	if r.Sends {
		err = send(ctx, conn, allowances)
	} else {
		err = work(ctx, conn, queues[r.Queue], rand.New(rand.NewPCG(r.Seed, 0)))
	}
	drain, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return errors.Join(ignoreDismissal(err), conn.Drain(drain))
}

func ignoreDismissal(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func measure(ctx context.Context) {
	for sleep(ctx, 250*time.Millisecond) == nil {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		fmt.Println(measured, stats.HeapAlloc, runtime.NumGoroutine())
	}
}

// send sends jobs in order, up to the latest allowance, and reports how far they are confirmed.
func send(ctx context.Context, conn *chanmq.Conn, allowances <-chan int) (err error) {
	var senders [len(queues)]*bind.Sender[job]
	for i, queue := range queues {
		if senders[i], err = bind.Send(ctx, conn, queue); err != nil {
			return err
		}
	}
	futures := make(chan *bind.Future[bind.Receipt], 1<<14)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer close(futures)
		for n, allowed := 0, 0; ctx.Err() == nil; {
			if n >= allowed {
				select {
				case allowed = <-allowances:
				case <-ctx.Done():
				}
				continue
			}
			select {
			case futures <- senders[n%len(senders)].Go(ctx, newJob(n)):
				n++
			case <-ctx.Done():
			}
		}
	}()

	n := 0
	for future := range futures {
		if _, err := future.Wait(ctx); err != nil {
			return fmt.Errorf("job %d was handed back: %w", n, err)
		}
		if len(futures) == 0 || n%256 == 0 {
			fmt.Println(confirmed, n)
		}
		n++
	}
	return nil
}

// work settles jobs at random. It holds them for a moment first, so that faults find some unsettled.
func work(ctx context.Context, conn *chanmq.Conn, queue bind.Address[job], dice *rand.Rand) error {
	receiver, err := bind.Recv(ctx, conn, queue, bind.WithRetry(bind.Delays(100*time.Millisecond, time.Second)))
	if err != nil {
		return err
	}
	var held []*bind.Msg[job]
	tick := time.Tick(20 * time.Millisecond)
	for {
		select {
		case m, ok := <-receiver.C:
			if !ok {
				return errors.Join(settle(held, dice), receiver.Err())
			}
			if err := m.Value.check(); err != nil {
				return err
			}
			held = append(held, m)
		case <-tick:
			if err := settle(held, dice); err != nil {
				return err
			}
			held = nil
		}
	}
}

var errUnlucky = errors.New("an unlucky roll")

// settle reports first, as a real worker finishes its work first. A kill in between makes a duplicate, not a loss.
func settle(held []*bind.Msg[job], dice *rand.Rand) error {
	if len(held) == 0 {
		return nil
	}
	dice.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
	verdicts := make([]verb, len(held))
	for i, m := range held {
		switch roll := dice.IntN(1000); {
		case roll < 2:
			verdicts[i] = rejected
		case roll < 20:
			verdicts[i] = retried
		case roll < 30:
			verdicts[i] = postponed
		default:
			verdicts[i] = acked
		}
		// A line for each write, which a pipe delivers whole or not at all.
		if _, err := fmt.Println(verdicts[i], m.Value.N); err != nil {
			return err
		}
	}
	for i, m := range held {
		switch verdicts[i] {
		case rejected:
			m.Reject(errUnlucky)
		case retried:
			m.Retry(errUnlucky)
		case postponed:
			m.Postpone(time.Duration(dice.IntN(100)) * time.Millisecond)
		default:
			m.Ack()
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
