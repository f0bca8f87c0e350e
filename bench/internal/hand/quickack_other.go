//go:build !linux

package hand

import "net"

// quickAck does nothing: only Linux has the option.
func quickAck(*net.TCPConn) {}
