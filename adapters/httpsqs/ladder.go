package httpsqs

import (
	"context"
	"math/bits"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

// Delayed messages wait on a ladder of side queues. Rung 0 holds those with less
// than one step to go, and rung k those with from 2^(k-1) to 2^k steps. A message
// leaves its rung when its time left falls below that range, so the head stays for
// no longer than anything behind it has to wait, and each message moves once for
// every halving of its delay.
const (
	step  = 250 * time.Millisecond
	rungs = 37 // enough for any time.Duration

	// moveEvery lets messages that fall due close together move as one batch.
	moveEvery = 10 * time.Millisecond

	// rivalFor is how long a second receiver is reckoned with after it last showed.
	rivalFor = 10 * time.Minute
)

type rung struct {
	*lane
	head  uint64    // the index of the message that wake is about
	wake  time.Time // when it leaves the rung
	moves int       // how many left last time
}

func rungFor(left time.Duration) int { return bits.Len64(uint64(left / step)) }

// floor is the least time left that belongs on a rung.
func floor(rung int) time.Duration {
	if rung == 0 {
		return 0
	}
	return step << (rung - 1)
}

// dueTime returns the zero time for a message that does not say.
func dueTime(data []byte) time.Time {
	var m adapters.Message
	envelope.Open(&m, data, time.Time{})
	due, _ := time.Parse(time.RFC3339Nano, m.Header[adapters.HeaderNotBefore])
	return due
}

func (q *queue) laneFor(due, now time.Time) *lane {
	if !due.After(now) {
		return q.main
	}
	return q.ladder[rungFor(due.Sub(now))].lane
}

// descend moves a batch from each rung whose head is due to leave, and returns
// how long it may be until the next call, up to limit.
func (q *queue) descend(ctx context.Context, now time.Time, limit time.Duration) (time.Duration, error) {
	for k := range q.ladder {
		r := &q.ladder[k]
		if r.at.Unread > 0 && (r.head != r.base || !now.Before(r.wake)) {
			if err := q.leave(ctx, k); err != nil {
				return 0, err
			}
		}
		if r.at.Unread > 0 {
			limit = min(limit, max(time.Until(r.wake), 0))
		}
	}
	return limit, nil
}

// leave moves the messages at the head of a rung that no longer belong on it.
func (q *queue) leave(ctx context.Context, k int) error {
	r := &q.ladder[k]
	indexes := r.waiting(nil, min(2*r.moves+1, q.link.pace.round()))
	slots := r.positions(indexes)
	found, err := q.view(ctx, r.lane, slots)
	if oversized(err) {
		err = q.evict(ctx, r.lane, indexes[0], slots[0])
	}
	if err != nil {
		return err
	}
	now := time.Now()
	r.wake = now
	var parcels []parcel
	for i, data := range found {
		if !r.has(indexes[i], slots[i]) {
			continue
		}
		due := dueTime(data)
		to := q.laneFor(due, now)
		if to == r.lane {
			r.wake = now.Add(max(due.Sub(now)-floor(k), moveEvery))
			break
		}
		parcels = append(parcels, parcel{data: data, to: to, from: r.lane, index: indexes[i]})
	}
	r.moves = len(parcels)

	// Receivers that each copied before taking would double a message at every rung.
	if q.shared || now.Sub(q.rivalled) < rivalFor {
		err = q.take(ctx, r.lane, r.takable(maxRound)+len(parcels))
	} else {
		var refused []parcel
		if refused, err = q.store(ctx, parcels); err == nil {
			err = q.commit(ctx, r.lane)
		}
		if len(refused) > 0 {
			r.wake = now.Add(step)
		}
	}
	r.head = r.base
	return err
}
