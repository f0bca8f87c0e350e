package servers

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"
)

// epmd is a private Erlang port mapper. The nodes of a cluster share one, with its cookie.
type epmd struct {
	port   *Port
	cookie string
	cmd    *exec.Cmd
	leash  io.Closer
	users  atomic.Int32
}

// leashed runs epmd until standard input closes, which it also does when this process dies.
const leashed = `trap '' INT; epmd -address 127.0.0.1 -port "$0" & read -r _; kill $!; wait`

func startEpmd(install installation) (*epmd, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	e := &epmd{port: port, cookie: rand.Text(), cmd: exec.Command("sh", "-c", leashed, strconv.Itoa(port.Number))}
	e.cmd.Env = install.environ()
	if e.leash, err = e.cmd.StdinPipe(); err == nil {
		err = e.cmd.Start()
	}
	if err != nil {
		port.Release()
		return nil, fmt.Errorf("start epmd: %w", err)
	}
	e.users.Store(1)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", port.Addr()); err == nil {
			_ = conn.Close()
			return e, nil
		}
	}
	e.release()
	return nil, errors.New("start epmd: it does not listen; Erlang must be on PATH or beside rabbitmq-server")
}

func (e *epmd) share() *epmd {
	e.users.Add(1)
	return e
}

// release ends epmd once its last node is done with it.
func (e *epmd) release() {
	if e.users.Add(-1) == 0 {
		_ = e.leash.Close()
		_ = e.cmd.Wait()
		e.port.Release()
	}
}
