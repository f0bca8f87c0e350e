package httpsqs

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
	"github.com/chanmq/chanmq/internal/wakeup"
)

const (
	// replySlots bounds what a reply queue stores at the server.
	replySlots = 1 << 15

	// tidyRepliesAt is how many replies are left unread, to be taken in one go.
	tidyRepliesAt = 256
)

// An inbox reads replies from a queue that other clients may use too. It only
// views, from a position of its own, and knows its replies by the start of their
// correlation IDs. Gets just make room, so it does not matter who sends them.
type inbox struct {
	conn  *conn
	name  string
	queue target
	link  *link
	poll  poller

	wake    wakeup.Signal
	stopped atomic.Bool

	unread int    // at the server
	unseen Status // as if our views had been gets
}

func openInbox(ctx context.Context, c *conn, name string) (adapters.Subscription, error) {
	in := &inbox{
		conn: c, name: name, queue: c.cfg.target(replyQueue(name)), link: c.newLink(),
		poll: c.newPoller(), wake: wakeup.NewSignal(),
	}
	if err := in.prepare(ctx); err != nil {
		in.link.close()
		return nil, err
	}
	c.inboxes.Store(name, in.wake)
	return in, nil
}

// prepare sizes a new queue, and clears out what dead clients left in an old one.
func (in *inbox) prepare(ctx context.Context) error {
	st, err := in.link.status(ctx, in.queue)
	if err != nil {
		return err
	}
	in.unseen.GetPos = st.PutPos
	in.observe(st)
	if st.Capacity > replySlots && st.PutPos == 0 {
		in.link.askNumber(in.queue, opMaxQueue, replySlots)
		return in.link.expect(ctx, "HTTPSQS_MAXQUEUE_OK")
	}
	return in.tidy(ctx, tidyRepliesAt)
}

func (in *inbox) observe(st Status) {
	in.unread, in.unseen.Capacity, in.unseen.Unread = st.Unread, st.Capacity, 0
	if st.PutPos == 0 {
		in.unseen.GetPos = 0
	} else if st.PutPos != in.unseen.GetPos {
		in.unseen.Unread = in.unseen.offset(st.PutPos) + 1
	}
}

// tidy takes the replies that have been seen, if there are at least so many.
func (in *inbox) tidy(ctx context.Context, least int) error {
	for seen := in.unread - in.unseen.Unread; seen >= least; seen = in.unread - in.unseen.Unread {
		n := min(seen, maxRound)
		if err := in.link.get(ctx, in.queue, n, func(reply) {}); err != nil {
			return err
		}
		in.unread -= n
	}
	return nil
}

func (in *inbox) Receive(ctx context.Context, buf []adapters.Message) (int, error) {
	for !in.stopped.Load() {
		if err := in.tidy(ctx, tidyRepliesAt); err != nil {
			return 0, err
		}
		if n, err := in.look(ctx, buf); n > 0 || err != nil {
			return n, err
		}
		if in.unseen.Unread == 0 && in.poll.sleep(ctx, in.poll.pause(time.Now()), in.wake, in.link) {
			in.poll.stir(time.Now())
		}
	}
	return 0, io.EOF
}

// look makes one exchange, and puts the replies that are ours in buf.
func (in *inbox) look(ctx context.Context, buf []adapters.Message) (int, error) {
	want := min(in.unseen.Unread, in.link.pace.round(), len(buf))
	if want == 0 && in.poll.guess(time.Now(), in.link) {
		want = 1
	}
	slots := in.unseen.span(0, want)
	st, found, err := in.link.view(ctx, in.queue, slots)
	if oversized(err) {
		found = [][]byte{nil}
	} else if err != nil {
		return 0, err
	}
	in.observe(st)

	n, now := 0, time.Now()
	for i, data := range found {
		if in.unseen.Unread == 0 || in.unseen.pos(0) != slots[i] {
			break
		}
		in.unseen.GetPos = slots[i]
		in.unseen.Unread--
		if oversized(err) {
			in.conn.notify(adapters.Notice{Kind: adapters.Dropped, Name: replyQueue(in.name), Count: 1, Err: err})
		}
		m := adapters.Message{Name: in.name}
		envelope.Open(&m, data, now)
		if id, ours := strings.CutPrefix(m.CorrelationID, in.name); ours {
			m.CorrelationID = id
			buf[n] = m
			n++
		}
	}
	if n > 0 {
		in.poll.stir(now)
	}
	return n, nil
}

func (in *inbox) Stop(context.Context) error {
	in.stopped.Store(true)
	in.wake.Raise()
	return nil
}

func (in *inbox) Close(ctx context.Context) error {
	in.conn.inboxes.Delete(in.name)
	if in.link.conn != nil {
		_ = in.tidy(ctx, 1) // or else the queue's next user does
	}
	in.link.close()
	return nil
}

func (*inbox) SetWindow(context.Context, int) error             { return nil }
func (*inbox) Settle(context.Context, []adapters.Outcome) error { return nil }
func (*inbox) Lease() time.Duration                             { return 0 }
