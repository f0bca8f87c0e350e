package natsmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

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

	pulling sync.RWMutex // read-locked from deciding on a pull until it is written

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
	p.pulling.RLock()
	defer p.pulling.RUnlock()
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
	excess := shrunk && p.credit.excess()
	p.mu.Unlock()
	if !excess {
		p.pull()
		return nil
	}
	return p.cancelPulls(ctx)
}

func (p *puller) Stop(ctx context.Context) error {
	p.mu.Lock()
	p.stopped = true
	if p.inboxEnded {
		p.backlog.end(io.EOF)
	}
	p.mu.Unlock()
	return p.cancelPulls(ctx)
}

// cancelPulls abandons the open pulls and has the consumer forget them. If it
// found one dead only when serving it, the message that it had picked would go
// to the back of those handed back.
func (p *puller) cancelPulls(ctx context.Context) error {
	p.abandonPulls()
	p.pulling.Lock()
	p.mu.Lock()
	open := p.credit.open()
	p.mu.Unlock()
	p.pulling.Unlock()
	if !open {
		return nil
	}
	// A pull that it must refuse waits behind ours, and asking for its state
	// makes it sweep them. Only the order is at stake if either fails.
	if _, err := p.request(ctx, p.subject, []byte(`{"batch":1,"idle_heartbeat":1}`)); err == nil {
		_, _ = p.consumerInfo(ctx, p.stream, p.consumer)
	}
	return ctx.Err()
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
