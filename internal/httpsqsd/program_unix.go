//go:build unix

package httpsqsd

import (
	"os/exec"
	"syscall"
)

// startInOwnSession keeps us out of reach of the server, which signals its whole
// process group when it exits.
func startInOwnSession(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func killSession(cmd *exec.Cmd) error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
