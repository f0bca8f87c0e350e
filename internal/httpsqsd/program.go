package httpsqsd

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// patience bounds a start or a stop, on a machine that is busy.
const patience = 30 * time.Second

// A Program is a real HTTPSQS running as a child process, with the methods of a
// [Server]. It is safe for concurrent use.
type Program struct {
	path string
	opts Options

	mu     sync.Mutex
	cmd    *exec.Cmd     // nil while stopped
	exited chan struct{} // closed once its worker has exited too
}

// NewProgram runs the httpsqs executable at path. It needs an Addr with a port,
// and a Dir, which the caller removes.
func NewProgram(path string, opts Options) (*Program, error) {
	p := &Program{path: path, opts: opts}
	return p, p.Start()
}

// Addr returns the host and port.
func (p *Program) Addr() string { return p.opts.Addr }

// Start returns once the server takes clients.
func (p *Program) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		return nil
	}
	host, port, err := net.SplitHostPort(p.opts.Addr)
	if err != nil {
		return fmt.Errorf("start httpsqs: %w", err)
	}
	args := []string{"-l", host, "-p", port, "-x", p.opts.Dir, "-i", filepath.Join(p.opts.Dir, "pid")}
	if p.opts.Password != "" {
		args = append(args, "-a", p.opts.Password)
	}
	cmd := exec.Command(p.path, args...) //nolint:gosec // the caller chose the program
	var output bytes.Buffer
	cmd.Stderr = &output // the worker inherits the pipe, so Wait waits for it
	if err := startInOwnSession(cmd); err != nil {
		return fmt.Errorf("start httpsqs: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	p.cmd, p.exited = cmd, exited

	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if c, err := net.Dial("tcp", p.opts.Addr); err == nil {
			return c.Close()
		}
		select {
		case <-exited:
			p.cmd = nil
			return fmt.Errorf("start httpsqs: it exited: %s", &output)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return errors.Join(errors.New("start httpsqs: it did not open its port"), p.kill())
}

// Stop asks the server to save its data and exit, and waits for it. The server
// does that in a signal handler, which can hang if it interrupts a request.
func (p *Program) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		return nil
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	select {
	case <-p.exited:
		p.cmd = nil
		return nil
	case <-time.After(patience):
		return errors.Join(errors.New("stop httpsqs: it did not exit"), p.kill())
	}
}

// Close ends the server without saving its data.
func (p *Program) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.kill()
}

func (p *Program) kill() error {
	if p.cmd == nil {
		return nil
	}
	if err := killSession(p.cmd); err != nil {
		return fmt.Errorf("kill httpsqs: %w", err)
	}
	<-p.exited
	p.cmd = nil
	return nil
}
