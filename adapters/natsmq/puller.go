package natsmq

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/internal/wakeup"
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

	pulling sync.RWMutex // read-locked from deciding on a pull until it is written

	mu         sync.Mutex
	credit     credit
	pullBytes  int // of a pull of full size
	turn       turn
	feed       *feed
	inboxEnded bool // and the next is not open yet
	stopped    bool
	releases   int // Settle calls with a Release that a new pull could overtake

	watchdog *time.Timer // nil unless it is running
	due      time.Time   // when the latest pull should have ended
	overdue  bool        // pulls were given up, and nothing has been heard since
}

func (c *conn) newPuller(o *consumer) *puller {
	maxPullBytes := cmp.Or(max(o.Config.MaxRequestMaxBytes, 0), 1<<28)
	return &puller{
		conn: c, stream: o.Stream, consumer: o.Name,
		subject:      c.apiSubject("CONSUMER.MSG.NEXT." + o.Stream + "." + o.Name),
		expires:      min(3*c.Heartbeat, cmp.Or(o.Config.MaxRequestExpires, math.MaxInt64)),
		maxPullBytes: maxPullBytes,
		backlog:      backlog{maxMessages: math.MaxInt, maxBytes: math.MaxInt, ready: wakeup.NewSignal()},
		credit:       credit{maxBatch: cmp.Or(max(o.Config.MaxRequestBatch, 0), math.MaxInt)},
		pullBytes:    min(fullPull(c.maxPayload), maxPullBytes),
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
		if p.turn == turnInUse { // and its pull has gone with the inbox
			p.turn = turnOver
			defer p.pull()
		}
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

// pull asks for what there is room for, and so does any puller that gets a turn
// from this one.
func (p *puller) pull() {
	for due := []*puller{p}; len(due) > 0; {
		last := len(due) - 1
		if !due[last].writePulls() {
			due = due[:last]
		} else if next := p.downlink.pass(); next != nil {
			due = append(due, next)
		}
	}
}

// writePulls reports whether it stopped because a turn must be passed on. If it
// cannot write, the inbox reports the lost connection.
func (p *puller) writePulls() (pass bool) {
	p.pulling.RLock()
	defer p.pulling.RUnlock()
	for {
		p.mu.Lock()
		n, bytes, expires := p.nextPull()
		if n == 0 {
			if pass = p.turn == turnOver; pass {
				p.turn = turnNone
			}
			p.mu.Unlock()
			return pass
		}
		inbox := p.feed.sub.Subject
		if p.due = time.Now().Add(p.expires + p.Timeout); p.watchdog == nil {
			p.watchdog = time.AfterFunc(p.expires+p.Timeout, p.checkOverdue)
		}
		p.mu.Unlock()

		var buf [96]byte
		body := strconv.AppendInt(append(buf[:0], `{"batch":`...), int64(n), 10)
		body = strconv.AppendInt(append(body, `,"max_bytes":`...), int64(bytes), 10)
		body = strconv.AppendInt(append(body, `,"expires":`...), int64(expires), 10)
		if p.nc.PublishRequest(p.subject, inbox, append(body, '}')) != nil {
			return false
		}
	}
}

// nextPull decides on a pull, of no messages if none is to be made now. The
// caller holds mu.
func (p *puller) nextPull() (messages, bytes int, expires time.Duration) {
	able := !p.stopped && p.releases == 0 && !p.feed.draining.Load()
	if p.turn == turnWanted && able && !p.credit.open() {
		p.turn = p.downlink.ask(p)
	}
	switch {
	case p.turn == turnNone && able:
		bytes = min(p.pullBytes, p.downlink.share())
		return p.credit.next(bytes), bytes, p.expires
	case p.turn == turnGranted:
		if able {
			messages = p.credit.next(p.pullBytes)
		}
		if p.turn = turnInUse; messages == 0 {
			p.turn = turnOver
		}
		return messages, p.pullBytes, min(p.expires, turnExpiry)
	case p.turn == turnInUse && !p.credit.open():
		p.turn = turnOver
	}
	return 0, 0, 0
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
