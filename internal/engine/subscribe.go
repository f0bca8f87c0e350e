package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/linger"
)

var errGap = errors.New("messages sent during the outage were missed, since nothing stores them for this receiver")

// subscribe runs one session: it subscribes, starts the fetcher and writes what
// the ledger decides, until the inbox has wound down or the session is lost.
func (in *Inbox[M]) subscribe(ctx context.Context, conn adapters.Conn) error {
	sub, err := conn.Subscribe(ctx, in.addr)
	if err != nil {
		return err
	}
	in.mu.Lock()
	in.subscribed, in.fetching, in.lease = true, true, sub.Lease()
	in.review(in.conn.now())
	in.unlock()
	if in.bound() && !in.cfg.Traits.Stored {
		in.emit(Event{Kind: Gap, Err: errGap})
	}

	working, cancel := context.WithCancel(ctx)
	var fetchErr error
	fetcherEnded := make(chan struct{})
	go func() {
		defer close(fetcherEnded)
		if fetchErr = in.fetch(working, sub); fetchErr != nil {
			cancel()
		}
	}()
	err = in.write(working, sub)
	interrupted := working.Err() != nil
	cancel()
	<-fetcherEnded
	if err != nil && fetchErr != nil && interrupted {
		err = fetchErr
	}
	if in.ctx.Err() != nil {
		in.force() // while the ledger can still say what was unsettled
	}
	in.unsubscribed()
	if closeErr := sub.Close(ctx); err == nil {
		err = closeErr
	}

	in.mu.Lock()
	defer in.unlock()
	if err != nil && in.unacked > 0 && in.ctx.Err() == nil {
		in.fail(fmt.Errorf("%d acks may not have reached the broker, which would deliver those messages again: %w", in.unacked, in.explain(err)))
	}
	if err == nil {
		in.unacked = 0
	}
	return err
}

// write is the only caller of the subscription's methods, Receive aside.
func (in *Inbox[M]) write(ctx context.Context, sub adapters.Subscription) error {
	var (
		outcomes []adapters.Outcome
		writer   linger.Writer
	)
	for window, stopped := 0, false; ; {
		clear(outcomes)
		in.mu.Lock()
		in.review(in.conn.now())
		outcomes, in.outcomes = in.outcomes, outcomes[:0]
		want, stop := in.window, in.stopping
		finished := stop && !in.fetching && in.tray.closed && len(in.ledger.all) == 0
		if stop {
			in.unacked += countAcks(outcomes)
		}
		in.unlock()

		// The window changes first, so that what is handed back stays there.
		var err error
		switch {
		case stop && !stopped:
			stopped, err = true, sub.Stop(ctx)
		case !stop && want != window:
			window, err = want, sub.SetWindow(ctx, want)
		}
		if err == nil && len(outcomes) > 0 {
			err = sub.Settle(ctx, outcomes)
		}
		if err != nil || finished {
			return err
		}
		select {
		case <-in.writer:
			writer.Linger(in.unwritten)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (in *Inbox[M]) unwritten() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.outcomes)
}

func countAcks(outcomes []adapters.Outcome) (n int) {
	for _, o := range outcomes {
		if o.Op == adapters.Ack {
			n++
		}
	}
	return n
}

// unsubscribed forgets a session. Its stored deliveries are the broker's again;
// any others are the only copies, and carry on without it.
func (in *Inbox[M]) unsubscribed() {
	in.mu.Lock()
	defer in.unlock()
	if in.stopping {
		in.unacked += countAcks(in.outcomes)
	}
	if in.cfg.Traits.Stored {
		in.tray.withdraw(in.take)
		in.recall.Raise()
	}
	for _, d := range slices.Clone(in.ledger.all) {
		in.ledger.unlease(d)
		if in.cfg.Traits.Stored {
			in.interrupt(d, endLost)
			in.finish(d, 0, 0, endLost)
		}
	}
	in.subscribed, in.fetching, in.outcomes, in.window = false, false, nil, 0
	in.review(in.conn.now())
}

// endOfIntake interprets the error that ended a run of Receive calls.
func (in *Inbox[M]) endOfIntake(err error) error {
	in.mu.Lock()
	defer in.unlock()
	// An error that merely wraps io.EOF is a socket's, and means the opposite.
	if err != io.EOF || !in.stopping { //nolint:errorlint // see above
		return err
	}
	in.fetching = false
	in.review(in.conn.now())
	return nil
}
