package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// Below every common system's ephemeral range, so no outgoing connection takes the port of a stopped server.
	firstPort = 12000
	lastPort  = 32000
)

// Port is a loopback TCP port that stays ours while nothing listens on it. The claim is a UDP socket with the same
// number: other processes that use this package respect it, and it cannot outlive this one.
type Port struct {
	Number int
	claim  net.PacketConn
}

// ReservePort claims a free port until Release.
func ReservePort() (*Port, error) {
	var err error
	for range 200 {
		p := &Port{Number: firstPort + rand.IntN(lastPort-firstPort)}
		if p.claim, err = net.ListenPacket("udp", p.Addr()); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", p.Addr()); err == nil {
			_ = probe.Close()
			return p, nil
		}
		p.Release()
	}
	return nil, fmt.Errorf("find a free port from %d to %d: %w", firstPort, lastPort, err)
}

// Addr is the port as host:port.
func (p *Port) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(p.Number)) }

// Release gives up the claim.
func (p *Port) Release() { _ = p.claim.Close() }
