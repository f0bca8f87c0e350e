package natsmq

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/chanmq/chanmq/internal/backoff"
)

// maxFinishWait leaves most of Close's time for the acks that wait behind finishPulls.
const maxFinishWait = 3 * time.Second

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

// cancelPulls ends the open pulls, and leaves the consumer's order as it was.
// Only that order is at stake if a request here fails.
func (p *puller) cancelPulls(ctx context.Context) error {
	answered := p.finishPulls(ctx)
	p.abandonPulls()
	if answered && p.owed() > 0 {
		// Asking for its state makes the consumer sweep the dead pulls. If it found
		// one only when serving it, the message that it had picked would go to the
		// back of those handed back.
		_, _ = p.consumerInfo(ctx, p.stream, p.consumer)
	}
	return ctx.Err()
}

// finishPulls lets the consumer serve the open pulls from its backlog, and reports
// whether it answered. A message that left it just as the inbox closed would be
// delivered again ahead of the earlier ones that we hand back.
func (p *puller) finishPulls(ctx context.Context) bool {
	const patience = 4 // rounds in a row without a delivery
	backlog, certain := true, false
	pause, spare := time.Millisecond, min(p.Timeout/5, maxFinishWait)
	for still, owed := 0, p.owed(); owed > 0; {
		// A pull that it must refuse is read after ours, and answered after what
		// it has sent.
		if _, err := p.request(ctx, p.subject, []byte(`{"batch":1,"idle_heartbeat":1}`)); err != nil {
			return false
		}
		before := owed
		still++
		if owed = p.owed(); owed != before {
			still = 0
		}
		if !backlog || owed == 0 || still >= patience && (!certain || spare == 0) {
			break
		}
		if still >= patience { // a busy server can answer many times before it delivers again
			pause = min(2*pause, spare)
			spare -= pause
			backoff.Sleep(ctx, pause)
		}
		o, err := p.consumerInfo(ctx, p.stream, p.consumer)
		if err != nil {
			return false
		}
		// What others handed back counts as pending an ack, like what they hold.
		p.mu.Lock()
		backlog = o.NumPending > 0 || o.NumAckPending > p.credit.unsettled
		certain = willDeliver(o) && !p.feed.draining.Load()
		p.mu.Unlock()
	}
	return true
}

// willDeliver reports whether o has new messages, and nothing keeps it from
// sending them.
func willDeliver(o *consumer) bool {
	limit := o.Config.MaxAckPending
	return o.NumPending > 0 && !o.Paused && (limit <= 0 || o.NumAckPending < limit)
}

// owed returns the bytes that the open pulls may still bring. Each of those pulls
// has been written.
func (p *puller) owed() int {
	p.pulling.Lock()
	defer p.pulling.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.credit.askedBytes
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
	p.downlink.pullers.Add(-1)
	return stopped
}
