package modeltest

import (
	"context"
	"errors"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/chanmq/chanmq/bind"
)

const longestWait = time.Hour

var (
	errJob = errors.New("the job went wrong")
	waits  = rapid.SampledFrom([]time.Duration{0, time.Millisecond, time.Second, 7 * time.Second, longestWait})
)

// actions lists the steps. Those that do the daily work are listed more than
// once, so that faults find messages in every state.
func (w *world) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"send": w.send, "send more": w.send,
		"take": w.take, "take more": w.take,
		"settle": w.settle, "settle more": w.settle,
		"bind sender": w.bindSender, "bind receiver": w.bindReceiver,
		"wait": w.wait, "triage": w.triage, "disturb": w.disturb, "heal": w.heal,
	}
}

// pick draws an index, or passes over the step if there is nothing to act on.
func pick[T any](t *rapid.T, from []T, label string) int {
	if len(from) == 0 {
		t.Skip("no " + label)
	}
	return rapid.IntRange(0, len(from)-1).Draw(t, label)
}

func (w *world) bindSender(t *rapid.T) {
	c := w.conn(t)
	if c == nil {
		return
	}
	s, err := bind.Send(briefly(t), c, w.address)
	if w.excuse(t, err); err == nil {
		w.senders = append(w.senders, s)
	}
}

func (w *world) bindReceiver(t *rapid.T) {
	c := w.conn(t)
	if c == nil {
		return
	}
	opts := []bind.RecvOption{
		bind.WithMaxHold(maxHold),
		bind.WithMaxInFlight(rapid.SampledFrom([]int{4096, 3, 1}).Draw(t, "in flight")),
		bind.WithRetry(bind.Delays(rapid.SliceOfN(waits, 0, 3).Draw(t, "schedule")...)),
	}
	ctx, cancel := context.WithCancel(t.Context())
	giveUp := time.AfterFunc(time.Second, cancel)
	r, err := bind.Recv(ctx, c, w.address, opts...)
	giveUp.Stop()
	if w.excuse(t, err); err == nil {
		w.receivers = append(w.receivers, receiver{r, cancel})
	}
}

func (w *world) send(t *rapid.T) {
	s := w.senders[pick(t, w.senders, "sender")]
	how := rapid.SampledFrom([]string{"C", "Go", "delayed"}).Draw(t, "how")
	for range rapid.IntRange(1, 20).Draw(t, "values") {
		n := len(w.values)
		switch how {
		case "C":
			select {
			case s.C <- n:
				w.values = append(w.values, fate{})
			case <-s.Done():
			case <-briefly(t).Done():
			}
		case "Go":
			w.values = append(w.values, fate{future: s.Go(briefly(t), n)})
		case "delayed":
			delay := waits.Draw(t, "delay")
			due := time.Now().Add(delay)
			w.values = append(w.values, fate{future: s.Go(briefly(t), n, bind.WithDelay(delay)), notBefore: due})
		}
	}
}

func (w *world) take(t *rapid.T) {
	r := w.receivers[pick(t, w.receivers, "receiver")]
	for range rapid.IntRange(1, 20).Draw(t, "messages") {
		m := next(r.Receiver, time.Millisecond)
		if m == nil {
			return
		}
		w.check(t, m)
		w.held = append(w.held, held{m, time.Now()})
	}
}

func (w *world) settle(t *rapid.T) {
	// What is held depends on the scheduler, so no draw may: rapid replays them.
	choices := rapid.SliceOfN(rapid.IntRange(0, 999), 1, 20).Draw(t, "settlements")
	for _, choice := range choices {
		if len(w.held) == 0 {
			return
		}
		m := w.release(choice / 5 % len(w.held))
		switch f := &w.values[m.Value]; choice % 5 {
		case 0, 1:
			f.acked = true
			m.Ack()
		case 2:
			f.failed = true
			m.Retry(errJob)
		case 3:
			f.failed = true
			m.Reject(errJob)
		case 4:
			m.Postpone(time.Duration(choice) * 10 * time.Millisecond)
		}
	}
}

func (w *world) wait(t *rapid.T) {
	time.Sleep(rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, 10 * time.Second, 2 * maxHold}).Draw(t, "time"))
	for _, h := range w.held {
		if time.Since(h.since) >= maxHold {
			w.disturbed = true
		}
	}
}

// triage replays or discards part of the failure queue.
func (w *world) triage(t *rapid.T) {
	replay, limit := rapid.Bool().Draw(t, "replay"), rapid.IntRange(1, 5).Draw(t, "failures")
	c := w.conn(t)
	if c == nil {
		return
	}
	for f, err := range bind.Failures(briefly(t), c, w.address) {
		if w.excuse(t, err); err != nil || limit == 0 {
			return
		}
		limit--
		if replay {
			w.excuse(t, f.Replay(briefly(t)))
		} else {
			w.values[f.Value].discarded = true
			w.excuse(t, f.Discard(briefly(t)))
		}
	}
}

// A drainCloser is a binding or a connection.
type drainCloser interface {
	Drain(context.Context) error
	Close() error
}

// disturb injects a fault, or ends a binding or a connection. The errors of
// these only repeat what the audit learns from each sender.
func (w *world) disturb(t *rapid.T) {
	what := rapid.SampledFrom([]string{
		"cut", "freeze", "stop", "restart", "cancel receiver", "end receiver", "end sender", "end connection",
	}).Draw(t, "what")
	choice := rapid.IntRange(0, 99).Draw(t, "which")
	end := func(b drainCloser) {
		if choice >= 50 {
			_ = b.Close()
		} else {
			_ = b.Drain(briefly(t))
		}
	}

	w.disturbed = true
	switch {
	case what == "cut":
		w.server.Cut()
	case what == "freeze":
		w.server.Freeze()
	case what == "stop":
		w.server.Stop()
	case what == "restart":
		w.server.Restart()
	case what == "cancel receiver" && len(w.receivers) > 0:
		w.receivers[choice%len(w.receivers)].cancel()
	case what == "end receiver" && len(w.receivers) > 0:
		i := choice % len(w.receivers)
		end(w.receivers[i])
		w.receivers = slices.Delete(w.receivers, i, i+1)
	case what == "end sender":
		end(w.senders[choice%len(w.senders)])
	case what == "end connection" && w.conns[choice%2] != nil:
		end(w.conns[choice%2])
		w.conns[choice%2] = nil
	}
}

func (w *world) heal(*rapid.T) {
	w.server.Start()
	w.server.Thaw()
}
