package httpsqs

import (
	"net"
	"syscall"
)

// quickAck returns a function that acknowledges at once what c has received.
// The server leaves Nagle's algorithm on, so it holds back the rest of a
// pipeline's replies until the first is acknowledged, which Linux would
// otherwise put off for 40 ms.
func quickAck(c *net.TCPConn) func() {
	raw, err := c.SyscallConn()
	if err != nil {
		return func() {}
	}
	set := func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}
