// Package membroker is the broker behind mem://, with the faults that tests need.
// It has no goroutine or timer of its own, so it works under testing/synctest.
package membroker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

// A Broker holds queues. One mutex guards it and everything that it made.
type Broker struct {
	mu      sync.Mutex
	queues  map[adapters.Address]*queue
	exact   map[name][]*queue // of topics and surveys
	wild    []*queue
	conns   map[*conn]struct{}
	stopped bool
	frozen  bool
	latency atomic.Int64
	changed chan struct{} // closed when a thaw or more room may end a wait
}

type name struct {
	kind adapters.Kind
	text string
}

// New returns an empty broker.
func New() *Broker {
	return &Broker{queues: map[adapters.Address]*queue{}, exact: map[name][]*queue{}, conns: map[*conn]struct{}{}}
}

var shared = struct {
	sync.Mutex
	brokers map[string]*Broker
}{brokers: map[string]*Broker{}}

// Named returns the process's broker of that name, making it if need be.
func Named(name string) *Broker {
	shared.Lock()
	defer shared.Unlock()
	if shared.brokers[name] == nil {
		shared.brokers[name] = New()
	}
	return shared.brokers[name]
}

// Forget frees a name.
func Forget(name string) {
	shared.Lock()
	defer shared.Unlock()
	delete(shared.brokers, name)
}

func fansOut(a adapters.Address) bool { return a.Kind == adapters.Topic || a.Kind == adapters.Survey }

func (b *Broker) declare(a adapters.Address) *queue {
	if q := b.queues[a]; q != nil {
		return q
	}
	q := &queue{broker: b, addr: a}
	b.queues[a] = q
	switch key := (name{a.Kind, a.Name}); {
	case !fansOut(a):
	case subject.Wild(a.Name):
		b.wild = append(b.wild, q)
	default:
		b.exact[key] = append(b.exact[key], q)
	}
	return q
}

func (b *Broker) remove(q *queue) {
	delete(b.queues, q.addr)
	same := func(other *queue) bool { return other == q }
	b.wild = slices.DeleteFunc(b.wild, same)
	key := name{q.addr.Kind, q.addr.Name}
	if b.exact[key] = slices.DeleteFunc(b.exact[key], same); len(b.exact[key]) == 0 {
		delete(b.exact, key)
	}
	b.change()
}

// route appends the queues that a message to the address reaches.
func (b *Broker) route(queues []*queue, to adapters.Address, concrete string) []*queue {
	if to.Kind == adapters.Inbox {
		to.Name = concrete
	}
	if !fansOut(to) || to.Group != "" {
		if q := b.queues[to]; q != nil && (to.Kind != adapters.Service || q.served()) {
			queues = append(queues, q)
		}
		return queues
	}
	queues = append(queues, b.exact[name{to.Kind, concrete}]...)
	for _, q := range b.wild {
		if to.Kind == adapters.Topic && subject.Match(q.addr.Name, concrete) {
			queues = append(queues, q)
		}
	}
	return queues
}

func (b *Broker) change() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

func (b *Broker) nextChange() <-chan struct{} {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}
