package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

// child is a client's process, as the parent sees it.
type child struct {
	role   role
	trend  trend
	busy   bool // whether it has reported a job since its last sample
	warm   bool // whether it has started all that it keeps running
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	ending atomic.Bool   // whether its exit is expected
	done   chan struct{} // closed once it has exited and all its reports are in the ledger
	err    error
}

// spawn starts a client. It calls fail if the client reports nonsense or exits unasked.
func spawn(r role, book *ledger, fail func(error)) (*child, error) {
	self, selfErr := os.Executable()
	encoded, encodeErr := json.Marshal(r)
	c := &child{role: r, cmd: exec.Command(self), done: make(chan struct{})}
	c.cmd.Env = append(os.Environ(), roleVariable+"="+string(encoded))
	c.cmd.Stderr = os.Stderr
	stdin, stdinErr := c.cmd.StdinPipe()
	stdout, stdoutErr := c.cmd.StdoutPipe()
	err := errors.Join(selfErr, encodeErr, stdinErr, stdoutErr)
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the %s: %w", r.Name, err)
	}
	c.stdin = stdin
	go func() {
		defer close(c.done)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if err := c.take(lines.Text(), book); err != nil {
				fail(fmt.Errorf("the %s: %w", r.Name, err))
			}
		}
		if c.err = c.cmd.Wait(); !c.ending.Load() {
			fail(fmt.Errorf("the %s exited unasked (%v)", r.Name, c.cmd.ProcessState))
		}
	}()
	return c, nil
}

func (c *child) take(report string, book *ledger) error {
	var what verb
	var first, second int
	switch words, _ := fmt.Sscan(report, &what, &first, &second); {
	case words == 3 && what == measured:
		if c.busy && c.warm { // a client that is cut off has fewer goroutines, which would make the rest look like growth
			c.trend.add(usage{heap: first, goroutines: second})
		}
		c.busy = false
		return nil
	case words == 2:
		c.busy = true
		// A worker's first rejection starts a sender to the failure queue, and perhaps a connection. That is no leak.
		c.warm = c.warm || what == confirmed || what == rejected
		return book.record(what, first)
	}
	return fmt.Errorf("unknown report %q", report)
}

func (c *child) kill() {
	c.ending.Store(true)
	_ = c.cmd.Process.Kill()
	<-c.done
}

// dismiss has the client drain, check itself for leaks and exit. One that hangs prints its goroutines.
func (c *child) dismiss() error {
	c.ending.Store(true)
	_ = c.stdin.Close()
	defer time.AfterFunc(time.Minute, func() { _ = c.cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	if <-c.done; c.err != nil {
		return fmt.Errorf("the %s did not end cleanly: %w", c.role.Name, c.err)
	}
	return nil
}
