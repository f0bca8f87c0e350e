//go:build !linux

package httpsqs

import "net"

// quickAck does nothing where a socket cannot be told to acknowledge at once.
func quickAck(*net.TCPConn) func() { return func() {} }
