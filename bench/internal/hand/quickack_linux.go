package hand

import (
	"net"
	"syscall"
)

// quickAck has TCP acknowledge now what it would otherwise sit on for 40 ms.
func quickAck(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a failure costs only speed
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
		})
	}
}
