package natsmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/mailbox"
)

// A puller asks a consumer for as many messages as the window has room for.
//
// A pull cannot be taken back, but the server drops those whose inbox has no
// subscriber. So when the window shrinks, or pulls may have been lost, the puller
// drains its inbox and starts afresh on another.
type puller struct {
	*conn
	stream, consumer string
	subject          string
	expires          time.Duration
	maxPullBytes     int
	backlog          backlog

	mu         sync.Mutex
	credit     credit
	feed       *feed
	inboxEnded bool // and the next is not open yet
	stopped    bool
	releases   int // Settle calls with a Release that a new pull could overtake

	watchdog *time.Timer // nil unless it is running
	due      time.Time   // when the latest pull should have ended
	overdue  bool        // pulls were given up, and nothing has been heard since
}

func (c *conn) newPuller(o *consumer) *puller {
	const subjects = 8 << 10 // count toward a pull's bytes, but not the payload's
	maxPullBytes := cmp.Or(max(o.Config.MaxRequestMaxBytes, 0), 1<<28)
	return &puller{
		conn: c, stream: o.Stream, consumer: o.Name,
		subject:      c.apiSubject("CONSUMER.MSG.NEXT." + o.Stream + "." + o.Name),
		expires:      min(3*c.Heartbeat, cmp.Or(o.Config.MaxRequestExpires, math.MaxInt64)),
		maxPullBytes: maxPullBytes,
		backlog:      backlog{maxMessages: math.MaxInt, maxBytes: math.MaxInt, ready: mailbox.NewSignal()},
		credit: credit{
			maxBatch:  cmp.Or(max(o.Config.MaxRequestBatch, 0), math.MaxInt),
			pullBytes: min(max(2<<20, c.maxPayload+subjects), maxPullBytes),
		},
	}
}

func (p *puller) String() string {
	return fmt.Sprintf("consumer %q on stream %q", p.consumer, p.stream)
}

func (p *puller) gone() error { return fmt.Errorf("%s was deleted, or has no leader for now", p) }

// openInbox replaces the inbox, which has ended if there is one.
func (p *puller) openInbox(ctx context.Context) error {
	if old := p.feed; old != nil {
		old.close()
		old.join(ctx)
	}
	opened := false // guarded by mu
	f, err := p.listen(ctx, p.newInbox(), "", p.arrive, func(cause error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case cause != nil:
			p.backlog.end(cause)
		case !opened:
		case p.stopped:
			p.backlog.end(io.EOF)
		default:
			p.inboxEnded = true
			p.backlog.ready.Raise()
		}
	})
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	opened, p.feed, p.inboxEnded = true, f, false
	p.credit.forget()
	return nil
}

// pull asks for what there is room for. If it cannot write, the inbox reports
// the lost connection.
func (p *puller) pull() {
	for {
		p.mu.Lock()
		n := 0
		if !p.stopped && p.releases == 0 && !p.feed.draining.Load() {
			n = p.credit.next()
		}
		if n == 0 {
			p.mu.Unlock()
			return
		}
		inbox, bytes := p.feed.sub.Subject, p.credit.pullBytes
		if p.due = time.Now().Add(p.expires + p.Timeout); p.watchdog == nil {
			p.watchdog = time.AfterFunc(p.expires+p.Timeout, p.checkOverdue)
		}
		p.mu.Unlock()

		var buf [96]byte
		body := strconv.AppendInt(append(buf[:0], `{"batch":`...), int64(n), 10)
		body = strconv.AppendInt(append(body, `,"max_bytes":`...), int64(bytes), 10)
		body = strconv.AppendInt(append(body, `,"expires":`...), int64(p.expires), 10)
		if p.nc.PublishRequest(p.subject, inbox, append(body, '}')) != nil {
			return
		}
	}
}

func (p *puller) arrive(m *nats.Msg) {
	if m.Reply == "" {
		p.control(m)
		return
	}
	p.mu.Lock()
	p.credit.unsettled++
	p.credit.spend(1, m.Size())
	p.overdue = false
	spent := p.credit.asked == 0
	p.mu.Unlock()
	p.backlog.add(arrival{Msg: m})
	if spent {
		p.pull()
	}
}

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
	if nextTooLarge && bytes == p.credit.pullBytes { // it would not fit any pull of this size
		stuck = bytes == p.maxPullBytes
		p.credit.pullBytes = min(2*bytes, p.maxPullBytes)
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

func (p *puller) abandonPulls() {
	p.mu.Lock()
	f := p.feed
	p.mu.Unlock()
	f.drain()
}

func (p *puller) SetWindow(ctx context.Context, n int) error {
	p.mu.Lock()
	shrunk := n < p.credit.window
	p.credit.window = n
	excess, f := shrunk && p.credit.excess(), p.feed
	p.mu.Unlock()
	if !excess {
		p.pull()
		return nil
	}
	f.drain()
	return p.Ping(ctx)
}

func (p *puller) Stop(ctx context.Context) error {
	p.mu.Lock()
	p.stopped = true
	if p.inboxEnded {
		p.backlog.end(io.EOF)
	}
	p.mu.Unlock()
	p.abandonPulls()
	return p.Ping(ctx)
}

// failed reports whether something other than Stop ended the flow.
func (p *puller) failed() bool {
	err := p.backlog.cause()
	return err != nil && !errors.Is(err, io.EOF)
}

// shut ends the inbox, after what is on its way so that it can be handed back.
// It reports whether Stop had been called.
func (p *puller) shut(ctx context.Context) (stopped bool) {
	p.mu.Lock()
	stopped, p.stopped = p.stopped, true
	if p.watchdog != nil {
		p.watchdog.Stop()
	}
	f := p.feed
	p.mu.Unlock()
	f.drain()
	select {
	case <-f.ended:
	case <-ctx.Done():
	}
	f.close()
	f.join(ctx)
	return stopped
}
