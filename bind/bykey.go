package bind

import (
	"context"
	"sync"
)

// maxShelved is how many messages EachByKey sets aside, behind others of their
// key, while it looks for work for an idle worker.
const maxShelved = 512

// EachByKey is like [Receiver.Each], but messages with the same key are handled
// one at a time, in the order they arrived, while other keys go on in parallel.
//
// The order is that of one receiver. A message that is retried comes again later,
// and does not hold up its key meanwhile.
func (r *Receiver[T]) EachByKey(workers int, key func(T) string, f func(context.Context, *Msg[T]) error) error {
	k := &keyed[T]{receiver: r, key: key, turn: make(chan struct{}, 1), lines: map[string][]*Msg[T]{}}
	k.room.L = &k.mu
	if err := spread(workers, func() {
		for m, key := k.claim(); m != nil; m, key = k.claim() {
			r.handle(m, f)
			for m = k.next(key); m != nil; m = k.next(key) {
				if r.inbox.Recalled(m.state()) {
					m.release()
					continue
				}
				m.state().Shelve(false)
				r.handle(m, f)
			}
		}
	}); err != nil {
		return err
	}
	return r.Err()
}

// keyed has idle workers take turns at reading, so that nothing is taken from the
// receiver while all are busy.
type keyed[T any] struct {
	receiver *Receiver[T]
	key      func(T) string

	// turn is held by the worker that is reading. Waiting on a mutex would keep
	// the clock of testing/synctest from moving.
	turn chan struct{}

	mu      sync.Mutex
	lines   map[string][]*Msg[T] // what waits behind each key that is being handled
	shelved int
	room    sync.Cond
}

// claim returns the next message whose key is free, or nil once there are no more.
func (k *keyed[T]) claim() (*Msg[T], string) {
	k.turn <- struct{}{}
	defer func() { <-k.turn }()
	for m := range k.receiver.C {
		var key string
		if err := k.receiver.guard(m, func() error { key = k.key(m.Value); return nil }); err != nil {
			m.Retry(err)
		} else if k.enter(m, key) {
			return m, key
		}
	}
	return nil, ""
}

// enter takes a key and reports true, or else puts m in line for it.
func (k *keyed[T]) enter(m *Msg[T], key string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	line, busy := k.lines[key]
	if !busy {
		k.lines[key] = nil
		return true
	}
	m.state().Shelve(true)
	k.lines[key] = append(line, m)
	for k.shelved++; k.shelved >= maxShelved; {
		k.room.Wait()
	}
	return false
}

// next returns the message that is first in line for a key, or else frees the key.
func (k *keyed[T]) next(key string) *Msg[T] {
	k.mu.Lock()
	defer k.mu.Unlock()
	line := k.lines[key]
	if len(line) == 0 {
		delete(k.lines, key)
		return nil
	}
	m := line[0]
	line[0], k.lines[key] = nil, line[1:]
	k.shelved--
	k.room.Signal()
	return m
}
