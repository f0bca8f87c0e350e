package adaptertest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// childVariable holds a child's orders, and so marks a test binary as a child.
const childVariable = "CHANMQ_ADAPTERTEST_CHILD"

// orders tell a child process what to do with the messages of a queue, in the
// order of the fields. It then reports, and waits to be killed.
type orders struct {
	Target, URL, Queue string

	Ack   int           // how many to ack, with a pause after the first tenth
	Hold  int           // how many to keep unsettled
	Retry time.Duration // if set, one more is retried with this wait
}

// A childReport is what a child says once it has carried out its orders.
type childReport struct {
	RetriedAt time.Time
	PeakHeap  uint64
	LiveHeap  uint64
}

// A child is a worker process that is waiting to be killed.
type child struct {
	childReport
	kill func()
}

// startChild runs the test binary as a worker, and waits for its report.
func (e *env) startChild(o orders) *child {
	e.Helper()
	o.Target, o.URL = e.target.Name, e.server.URL()
	spec, err := json.Marshal(o)
	e.ok(err)
	binary, err := os.Executable()
	e.ok(err)

	ctx, cancel := context.WithCancel(e.ctx)
	defer func() { e.Cleanup(cancel) }()
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = append(os.Environ(), childVariable+"="+string(spec))
	cmd.Stderr = os.Stderr
	_, err = cmd.StdinPipe() // the child ends when this closes, should we die first
	e.ok(err)
	stdout, err := cmd.StdoutPipe()
	e.ok(err)
	e.ok(cmd.Start())
	c := &child{kill: func() {
		cancel()
		_ = cmd.Wait() // it reports the kill, or an earlier Wait
	}}
	e.Cleanup(c.kill)

	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err != nil {
		e.Fatalf("the child process ended without a report: %v", err)
	}
	e.ok(json.Unmarshal(line, &c.childReport))
	return c
}

// serveChild is the life of a child process.
func serveChild(spec string) error {
	var o orders
	if err := json.Unmarshal([]byte(spec), &o); err != nil {
		return fmt.Errorf("reading %s: %w", childVariable, err)
	}
	target := mainTargets[o.Target]
	broker, err := target.open(o.URL)
	if err != nil {
		return err
	}
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	conn, err := chanmq.OpenBroker(context.Background(), broker, chanmq.WithLogger(warnings))
	if err != nil {
		return err
	}
	orphaned := async(func() error {
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	})
	select {
	case err := <-async(func() error { return o.carryOut(context.Background(), conn) }):
		if err != nil {
			return err
		}
		return <-orphaned
	case err := <-orphaned:
		return err
	}
}

func (o *orders) carryOut(ctx context.Context, conn *chanmq.Conn) error {
	r, err := bind.Recv(ctx, conn, bind.Queue[[]byte](o.Queue), bind.WithRetry(bind.Delays(o.Retry)))
	if err != nil {
		return err
	}
	var report childReport
	total := o.Ack + o.Hold
	if o.Retry > 0 {
		total++
	}
	for n := range total {
		m, open := <-r.C
		switch {
		case !open:
			return fmt.Errorf("the receiver ended after %d messages: %w", n, r.Err())
		case n < o.Ack:
			m.Ack()
		case n >= o.Ack+o.Hold:
			report.RetriedAt = time.Now()
			m.Retry(errJob)
		}
		if o.Ack > 0 && n == o.Ack/10 {
			time.Sleep(4 * moment) // lets the prefetch that a fast start earned fill up
		}
		report.PeakHeap = max(report.PeakHeap, heap())
	}
	// Flush does not wait for a retry's copy, which may need queues declared.
	if o.Retry > 0 && !within(patience, func() bool { return conn.Stats().Retried > 0 }) {
		return fmt.Errorf("the retry was not stored within %v", patience)
	}
	if err := conn.Flush(ctx); err != nil {
		return err
	}
	time.Sleep(4 * moment)
	runtime.GC()
	report.LiveHeap = heap()
	return json.NewEncoder(os.Stdout).Encode(report)
}

func heap() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
