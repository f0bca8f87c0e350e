//go:build !unix

package httpsqs

import "net"

// hungUp cannot tell here, so the next request finds out.
func hungUp(*net.TCPConn) bool { return false }
