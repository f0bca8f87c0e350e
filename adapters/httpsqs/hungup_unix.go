//go:build unix

package httpsqs

import (
	"errors"
	"net"
	"syscall"
)

// hungUp reports, without waiting, whether an idle socket has anything to read.
// The server never speaks first, so that can only be its close.
func hungUp(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	quiet := false
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, err := syscall.Read(int(fd), b[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return err != nil || !quiet
}
