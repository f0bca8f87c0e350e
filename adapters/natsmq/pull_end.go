package natsmq

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// control handles the server's word on a pull.
func (p *puller) control(m *nats.Msg) {
	code, text := status(m), m.Header.Get(headerDescription)
	messages, err := strconv.Atoi(m.Header.Get("Nats-Pending-Messages"))
	bytes, _ := strconv.Atoi(m.Header.Get("Nats-Pending-Bytes"))
	switch {
	case err == nil:
		p.pullEnded(messages, bytes, strings.Contains(text, "Exceeds MaxBytes"))
	case code == "503":
		p.backlog.end(p.gone())
	case text == "Leadership Change":
		p.abandonPulls()
	case code == "400":
		p.backlog.end(fmt.Errorf("%w: %s: %s", adapters.ErrRefused, p, text))
	case code != "" && code != "100":
		p.backlog.end(fmt.Errorf("%s: %s", p, text))
	}
}

func (p *puller) pullEnded(messages, bytes int, nextTooLarge bool) {
	p.mu.Lock()
	p.credit.spend(messages, bytes)
	p.overdue = false
	stuck := false
	switch {
	case !nextTooLarge:
		if p.turn == turnWanted {
			p.turn = turnNone
		}
	case bytes == p.pullBytes: // it would not fit any pull of this size
		stuck = bytes == p.maxPullBytes
		p.pullBytes = min(2*bytes, p.maxPullBytes)
	case p.turn == turnNone && p.downlink.share() < p.pullBytes:
		p.turn = turnWanted
	}
	p.mu.Unlock()
	if stuck {
		p.backlog.end(fmt.Errorf("%w: the next message of %s is over its max_bytes, %d; raise that", adapters.ErrTooLarge, p, bytes))
		return
	}
	p.pull()
}

// checkOverdue notices pulls that vanished, as they do with a server that dies.
// It tries once more before it gives up the deliveries that the program holds.
func (p *puller) checkOverdue() {
	p.mu.Lock()
	waiting, left := p.credit.open() && !p.stopped, time.Until(p.due)
	if waiting && left > 0 {
		p.watchdog.Reset(left)
		p.mu.Unlock()
		return
	}
	again := p.overdue
	p.watchdog, p.overdue = nil, waiting
	p.mu.Unlock()
	switch {
	case waiting && again:
		p.backlog.end(fmt.Errorf("%w: %s ignores requests for messages", errNoAnswer, p))
	case waiting:
		p.abandonPulls()
	}
}
