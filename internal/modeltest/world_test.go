package modeltest

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

// maxHold is short enough for random waits to pass it.
const maxHold = time.Minute

// A world is a broker, the programs that use it, and what they did.
type world struct {
	server  *chanmqtest.Server
	address bind.Address[int]

	conns     [2]*chanmq.Conn // nil while closed
	senders   []*bind.Sender[int]
	receivers []receiver
	held      []held

	values    []fate // by value
	disturbed bool   // something happened that excuses a duplicate
}

type receiver struct {
	*bind.Receiver[int]
	cancel context.CancelFunc
}

type held struct {
	*bind.Msg[int]
	since time.Time
}

// A fate is what the programs know of one value.
type fate struct {
	future    *bind.Future[bind.Receipt] // nil if it was sent on C
	notBefore time.Time
	acked     bool
	failed    bool // it was retried, rejected or held for too long
	discarded bool
}

func newWorld(t *rapid.T, server *chanmqtest.Server) *world {
	w := &world{server: server, address: bind.Queue[int]("jobs")}
	if rapid.Bool().Draw(t, "group") {
		w.address = bind.Topic[int]("jobs").Group("g")
	}
	t.Cleanup(w.closeAll)
	w.bindReceiver(t) // a group must exist before it can keep anything
	w.bindSender(t)
	return w
}

// briefly bounds a call that a fault may hold up.
func briefly(t *rapid.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func open(ctx context.Context, url string) (*chanmq.Conn, error) {
	return chanmq.Open(ctx, url, chanmq.WithLogger(slog.New(slog.DiscardHandler)))
}

// conn returns one of the connections, or nil if a fault keeps it from opening.
func (w *world) conn(t *rapid.T) *chanmq.Conn {
	i := rapid.IntRange(0, len(w.conns)-1).Draw(t, "conn")
	if w.conns[i] == nil {
		c, err := open(briefly(t), w.server.URL())
		w.excuse(t, err)
		w.conns[i] = c
	}
	return w.conns[i]
}

// excuse accepts an error only where a fault or a shutdown can explain it.
func (w *world) excuse(t *rapid.T, err error) {
	if err != nil && !w.disturbed {
		t.Fatalf("error with no fault to explain it: %v", err)
	}
}

func (w *world) closeAll() {
	for i, c := range w.conns {
		if c != nil {
			_ = c.Close() // the audit asks each sender what was unsent
			w.conns[i] = nil
		}
	}
}

// release forgets a held message, and notes whether it was held for too long.
func (w *world) release(i int) *bind.Msg[int] {
	h := w.held[i]
	w.held = slices.Delete(w.held, i, i+1)
	if time.Since(h.since) >= maxHold {
		w.values[h.Value].failed, w.disturbed = true, true
	}
	return h.Msg
}

// audit ends every fault and program, and accounts for every value.
func (w *world) audit(t *rapid.T) {
	w.server.Start()
	w.server.Thaw()
	if rapid.Bool().Draw(t, "let it recover") {
		w.expectRecovery(t)
	}
	w.closeAll()
	for len(w.held) > 0 {
		w.release(0)
	}
	unsent := map[int]bool{}
	for _, s := range w.senders {
		for _, u := range s.TakeUnsent() {
			w.excuse(t, u.Err)
			unsent[u.Value] = true
		}
	}
	atBroker, inFailures := w.sweep(t)

	for n, f := range w.values {
		confirmed := !unsent[n]
		if f.future != nil {
			select {
			case <-f.future.Done():
			default:
				t.Fatalf("the future of value %d never resolved", n)
			}
			_, err := f.future.Wait(t.Context())
			confirmed = err == nil
		}
		switch {
		case confirmed && !f.acked && !f.discarded && atBroker[n]+inFailures[n] == 0:
			t.Fatalf("value %d was confirmed, and is lost", n)
		case inFailures[n] > 0 && !f.failed:
			t.Fatalf("value %d is in the failure queue, though the program never failed it", n)
		case !w.disturbed && atBroker[n]+inFailures[n]+count(f.acked)+count(f.discarded) > 1:
			t.Fatalf("value %d was duplicated with no fault: %+v, %d at the broker, %d failed",
				n, f, atBroker[n], inFailures[n])
		}
	}
}

// expectRecovery checks that every sender gets going again, however long the
// outage was.
func (w *world) expectRecovery(t *rapid.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, s := range w.senders {
		if err := s.Flush(ctx); ctx.Err() != nil {
			t.Fatalf("a sender is stuck, though the broker is back: %v", err)
		}
	}
}

// sweep counts what is at the address and in its failure queue.
func (w *world) sweep(t *rapid.T) (atBroker, inFailures map[int]int) {
	c, err := open(t.Context(), w.server.DirectURL())
	if err != nil {
		t.Fatal(err)
	}
	w.conns[0] = c
	r, err := bind.Recv(t.Context(), c, w.address)
	if err != nil {
		t.Fatal(err)
	}
	atBroker, inFailures = map[int]int{}, map[int]int{}
	for m := next(r, 2*longestWait); m != nil; m = next(r, 2*longestWait) {
		w.check(t, m)
		atBroker[m.Value]++
		m.Ack()
	}
	for f, err := range bind.Failures(t.Context(), c, w.address) {
		if err != nil {
			t.Fatal(err)
		}
		inFailures[f.Value]++
	}
	return atBroker, inFailures
}

// check holds for every delivery.
func (w *world) check(t *rapid.T, m *bind.Msg[int]) {
	if m.Value < 0 || m.Value >= len(w.values) {
		t.Fatalf("value %d was never sent", m.Value)
	}
	f := w.values[m.Value]
	if time.Now().Before(f.notBefore) {
		t.Fatalf("value %d came %v early", m.Value, time.Until(f.notBefore))
	}
	if f.acked && !w.disturbed {
		t.Fatalf("value %d came again after its ack, with no fault", m.Value)
	}
}

// next returns nil if no message comes in time.
func next(r *bind.Receiver[int], limit time.Duration) *bind.Msg[int] {
	select {
	case m := <-r.C:
		return m
	case <-time.After(limit):
		return nil
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
