package broker

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/chanmq/chanmq/internal/faultproxy"
	"github.com/chanmq/chanmq/internal/httpsqsd"
	"github.com/chanmq/chanmq/internal/servers"
)

const childEnv = "CHANMQ_BENCH_CHILD"

// ServeIfChild turns this process into a host for servers if it was started as
// one, and then never returns. Call it first in main.
//
// For each line that it reads, a child discards its server, starts the one that
// the line names, and prints the address. It ends when its input does.
func ServeIfChild() {
	if os.Getenv(childEnv) == "" {
		return
	}
	stop := func() error { return nil }
	var err error
	for lines := bufio.NewScanner(os.Stdin); err == nil && lines.Scan(); {
		var addr string
		if err = stop(); err == nil {
			addr, stop, err = serve(lines.Text())
		}
		fmt.Println(addr)
	}
	if err == nil {
		err = stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench: server:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(line string) (addr string, stop func() error, err error) {
	var server interface {
		Addr() string
		Close() error
	}
	switch what, upstream, _ := strings.Cut(line, " "); what {
	case "nats":
		server, err = servers.StartNATS()
	case "jetstream":
		server, err = servers.StartJetStream()
	case "nsq":
		server, err = servers.StartNSQD()
	case "httpsqs":
		server, err = httpsqsd.New(httpsqsd.Options{})
	case "delay":
		proxy, err := faultproxy.New(upstream)
		if err != nil {
			return "", nil, err
		}
		proxy.SetDelay(Delay)
		return proxy.Addr(), func() error { proxy.Close(); return nil }, nil
	default:
		err = fmt.Errorf("no server is called %q", what)
	}
	if err != nil {
		return "", nil, err
	}
	return server.Addr(), server.Close, nil
}

// A child is this program run again, so that a server's CPU time and garbage
// are not the client's. The zero value starts one when first asked.
type child struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	replies *bufio.Reader
}

const childLimit = time.Minute

// replace has the child start a server in place of its last, and returns the address.
func (c *child) replace(line string) (string, error) {
	if c.cmd == nil {
		if err := c.start(); err != nil {
			return "", fmt.Errorf("start a process for %s: %w", line, err)
		}
	}
	defer c.killLater()()
	_, err := fmt.Fprintln(c.in, line)
	addr, _ := c.replies.ReadString('\n')
	if addr = strings.TrimSpace(addr); addr == "" {
		return "", errors.Join(fmt.Errorf("%s did not start", line), err, c.close())
	}
	return addr, nil
}

func (c *child) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self) //nolint:noctx // close ends it, after it has removed its files
	cmd.Env, cmd.Stderr = append(os.Environ(), childEnv+"=1"), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // spares it the terminal's interrupt
	if c.in, err = cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd, c.replies = cmd, bufio.NewReader(out)
	return nil
}

func (c *child) killLater() (cancel func() bool) {
	process := c.cmd.Process
	return time.AfterFunc(childLimit, func() { _ = process.Kill() }).Stop
}

func (c *child) close() error {
	if c.cmd == nil {
		return nil
	}
	defer c.killLater()()
	err := errors.Join(c.in.Close(), c.cmd.Wait())
	*c = child{}
	return err
}
