package httpsqs

import (
	"context"
	"errors"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// warnEvery spaces out the warnings about one queue.
const warnEvery = time.Minute

var errRival = errors.New("another client takes messages from this queue, or has reset it, so some may be handled twice; " +
	"keep to one receiver, or set Config.Shared (?shared=true) on all of them")

// A queue is a user's queue with its side queues, as one receiver or browser
// sees them. It keeps one rule: a get is sent only for a slot that is done, and
// if it returns anything else, that message is owed to the server until a put has
// stored it again. Only a shared receiver also sends gets to take deliveries.
type queue struct {
	name   string
	conn   *conn
	link   *link
	shared bool

	main    *lane
	held    *lane // delivered before main
	ladder  [rungs]rung
	lanes   []*lane // all of those: held, main, then the ladder
	removed removals
	bell    target

	owed     []parcel
	moved    map[uint64]uint64 // by token, the index in held of a delivery that was moved there
	bellPos  int               // the bell's put position at the last scan
	stale    bool              // a side queue has changed since then
	scanned  time.Time
	rivalled time.Time // when someone else last took a slot
	warned   time.Time
	doubted  time.Time // when a get last went unanswered
}

func newQueue(cfg *Config, name string) *queue {
	q := &queue{
		name:    name,
		main:    newLane(cfg.target(name)),
		held:    newLane(cfg.target(name + heldSuffix)),
		removed: removals{target: cfg.target(name + removedSuffix)},
		bell:    cfg.target(name + bellSuffix),
		moved:   map[uint64]uint64{},
	}
	q.lanes = []*lane{q.held, q.main}
	for i := range q.ladder {
		q.ladder[i].lane = newLane(cfg.target(rungName(name, i)))
		q.lanes = append(q.lanes, q.ladder[i].lane)
	}
	return q
}

// scan reads the state of the queue and its side queues. Until the bell has rung,
// nothing is on the ladder and no removal has been confirmed.
func (q *queue) scan(ctx context.Context) error {
	q.link.ask(q.bell, opStatus)
	err := q.refreshAll(ctx, q.lanes[:2], func() error {
		bell, err := q.link.readStatus()
		q.bellPos = bell.PutPos
		return err
	})
	if err == nil && q.bellPos > 0 {
		err = q.refreshAll(ctx, q.lanes[2:], nil)
	}
	if err != nil {
		return err
	}
	q.stale, q.scanned = false, time.Now()
	if time.Since(q.doubted) > keepFor { // any get that was going to run has shown by now
		for _, l := range q.lanes {
			l.doubt = 0
		}
	}
	if q.bellPos == 0 {
		return nil
	}
	return q.tidyRemovals(ctx)
}

// refreshAll reads the status of the lanes. first, if not nil, reads the replies
// to what was asked already.
func (q *queue) refreshAll(ctx context.Context, lanes []*lane, first func() error) error {
	for _, l := range lanes {
		q.link.ask(l.target, opStatus)
	}
	return q.link.exchange(ctx, func() (err error) {
		if first != nil {
			err = first()
		}
		for i := 0; i < len(lanes) && err == nil; i++ {
			err = q.readStatus(lanes[i])
		}
		return err
	})
}

func (q *queue) readStatus(l *lane) error {
	st, err := q.link.readStatus()
	if err == nil {
		q.warn(l.observe(st))
	}
	return err
}

func (q *queue) refresh(ctx context.Context, l *lane) error {
	_, err := q.view(ctx, l, nil)
	return err
}

// view refreshes the lane, and reads the first few of the slots, at least one.
func (q *queue) view(ctx context.Context, l *lane, slots []int) ([][]byte, error) {
	st, found, err := q.link.view(ctx, l.target, slots)
	if err == nil || oversized(err) {
		q.warn(l.observe(st))
	}
	return found, err
}

func (q *queue) warn(rival bool) {
	if !rival || q.shared {
		return
	}
	if q.rivalled = time.Now(); q.rivalled.Sub(q.warned) > warnEvery {
		q.warned = q.rivalled
		q.conn.notify(adapters.Notice{Kind: adapters.Warning, Name: q.name, Err: errRival})
	}
}

// commit takes the done slots at the head of a lane. It looks first, since the
// gets would take other slots if someone else had taken these.
func (q *queue) commit(ctx context.Context, l *lane) error {
	for l.takable(1) > 0 {
		if err := q.refresh(ctx, l); err != nil {
			return err
		}
		if err := q.take(ctx, l, l.takable(q.link.pace.round())); err != nil {
			return err
		}
	}
	return nil
}

// take sends n gets, and stores again whatever they return that was not done.
func (q *queue) take(ctx context.Context, l *lane, n int) error {
	q.askGets(l, n)
	if err := q.exchange(ctx, func() error { return q.readGets(l, q.owe) }); err != nil {
		return err
	}
	return q.repay(ctx)
}

func (q *queue) askGets(l *lane, n int) {
	l.asked = n
	for range n {
		q.link.ask(l.target, opGet)
	}
}

// exchange is the link's, for one that has gets: those left unanswered are in doubt.
func (q *queue) exchange(ctx context.Context, read func() error) error {
	err := q.link.exchange(ctx, read)
	if err != nil {
		for _, l := range q.lanes {
			if l.asked > 0 {
				l.doubt, l.asked, q.doubted = l.doubt+l.asked, 0, time.Now()
			}
		}
	}
	return err
}

// readGets reads the replies to askGets. It calls keep with each message that is
// not done, and with the token of its delivery if it is out.
func (q *queue) readGets(l *lane, keep func(from *lane, data []byte, token uint64)) error {
	for ; l.asked > 0; l.asked-- {
		r, err := q.link.readGet()
		if err != nil {
			return err
		}
		if r.pos == 0 {
			continue
		}
		s, rival := l.took(r.pos)
		q.warn(rival)
		sum := r.sum()
		if s.sum != sum { // not the message that we viewed
			s = slot{}
		}
		switch m := q.mark(l, r.pos, sum); {
		case q.removed.has(m):
			q.removed.spend(m)
			q.stale = true
		case s.state == done:
		case r.size > q.link.cfg.MaxMessageSize: // not read, but still in its slot
			l.missed = append(l.missed, miss{pos: r.pos})
		default:
			keep(l, q.link.clone(r.body), s.token)
		}
	}
	return nil
}
