package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/agenda"
	"github.com/chanmq/chanmq/internal/prefetch"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// InboxConfig describes an Inbox.
type InboxConfig[M Carrier] struct {
	Address     adapters.Address
	Traits      adapters.Traits
	MaxInFlight int
	MaxHold     time.Duration
	ContentType string

	// Decode makes the program's message. The parcel is lent, and its headers given.
	Decode func(p *Parcel, header map[string]string) (M, error)

	// Schedule spaces out retries.
	Schedule func(attempt int) (time.Duration, bool)

	// Failures is the failure queue, or zero if failures are only events.
	Failures adapters.Address

	// Relay, if not nil, is the reader. It passes messages on to the program, so
	// what it holds is still unread. It returns when C closes.
	Relay func(*Inbox[M])
}

// An Inbox feeds a channel from an address, and keeps each delivery ours until
// it is settled. Three goroutines share it: the fetcher (fetch.go) waits for the
// broker, the session (subscribe.go) writes to it, and the keeper (keeper.go)
// waits for time to pass. None waits for the reader.
type Inbox[M Carrier] struct {
	*Binding
	cfg    InboxConfig[M]
	parent context.Context // the values of the bind call's context

	writer wakeup.Signal // there is something for the session to write
	keeper wakeup.Signal // the keeper may be finished
	recall wakeup.Signal
	idle   chan struct{} // closed once intake has stopped and nothing is held

	helpers  sync.WaitGroup
	outboxMu sync.Mutex
	outboxes map[adapters.Address]*outbox[struct{}] // nil once closed
	keys     ids                                    // of failures

	mu         sync.Mutex
	later      []func()     // to run once mu is released
	downstream func() error // see Follow
	ledger     ledger
	tray       tray[M]
	pacer      prefetch.Pacer
	alarm      alarm
	outcomes   []adapters.Outcome
	room       gate                // the fetcher may go on
	spared     map[string]handBack // by ID
	leaving    []*Delivery         // those returning

	serial     uint32
	lease      time.Duration
	window     int
	took       int // since the pacer was last told
	settled    int
	poll       time.Duration
	lastTake   time.Duration
	nextSweep  time.Duration
	nextExpiry time.Duration

	subscribed bool // a session is running
	fetching   bool // and more may arrive in it
	stopping   bool
	dropping   bool // nobody will read what arrives
	abandoned  bool // and nobody waits for what is held
	wasForced  bool
	unacked    int // acks written since stopping began
}

// Receive starts an Inbox and returns once it is subscribed. Intake stops when
// ctx ends.
func Receive[M Carrier](ctx context.Context, c *Conn, cfg InboxConfig[M]) (*Inbox[M], error) {
	if kind := cfg.Address.Kind; kind == adapters.Survey || kind == adapters.Topic && cfg.Address.Group == "" {
		cfg.Address.Subscriber = newName()
	}
	in := &Inbox[M]{
		cfg: cfg, parent: context.WithoutCancel(ctx),
		writer: wakeup.NewSignal(), keeper: wakeup.NewSignal(), recall: wakeup.NewSignal(),
		idle: make(chan struct{}), alarm: newAlarm(), outboxes: map[adapters.Address]*outbox[struct{}]{},
		poll: minPoll, nextSweep: agenda.Never, nextExpiry: agenda.Never,
	}
	in.tray.ch = make(chan M, min(cfg.MaxInFlight, trayCap))
	in.Binding = newBinding(c, cfg.Address, in)
	if err := in.start(ctx, stopIntake, func() { in.run(ctx) }); err != nil {
		return nil, err
	}
	return in, nil
}

// C is the channel that the inbox feeds and closes.
func (in *Inbox[M]) C() <-chan M { return in.tray.ch }

// MaxInFlight is the most messages that the reader can hold.
func (in *Inbox[M]) MaxInFlight() int { return in.cfg.MaxInFlight }

// Warn reports a fault of the program's.
func (in *Inbox[M]) Warn(d *Delivery, err error) {
	in.emit(Event{Kind: Warning, Name: d.Name, ID: d.ID, Attempts: d.Attempt, Err: err})
}

// Recall is raised when a relay should see, through Recalled, whether to give up
// the message that it holds.
func (in *Inbox[M]) Recall() <-chan struct{} { return in.recall }

// Recalled reports whether a relay should release d rather than pass it on.
func (in *Inbox[M]) Recalled(d *Delivery) bool {
	in.mu.Lock()
	defer in.unlock()
	in.observe()
	return in.dropping || in.stopping && in.cfg.Traits.Stored || d.state != held
}

// Follow has the inbox stop when a send fails and stopped then returns an error.
func (in *Inbox[M]) Follow(stopped func() error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.downstream = stopped
}

// Held reports whether the program has yet to settle d, and still can.
func (in *Inbox[M]) Held(d *Delivery) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.observe()
	return d.state == held || d.state == stranded
}

func (in *Inbox[M]) serves() bool {
	return in.addr.Kind == adapters.Service || in.addr.Kind == adapters.Survey
}

// unlock releases mu and runs what could not be run under it.
func (in *Inbox[M]) unlock() {
	later := in.later
	in.later = nil
	in.mu.Unlock()
	for _, f := range later {
		f()
	}
}

func (in *Inbox[M]) emitLater(e Event) { in.later = append(in.later, func() { in.emit(e) }) }

// run is the keeper's goroutine. It outlives every session.
func (in *Inbox[M]) run(intake context.Context) {
	sessionEnded := make(chan struct{})
	go func() {
		defer close(sessionEnded)
		in.fail(in.sustain(in.conn.receiving, in.subscribe))
		in.Stop(nil)
	}()
	if in.cfg.Relay != nil {
		in.helpers.Go(func() { in.cfg.Relay(in) })
	}
	cancelled, forced, session := intake.Done(), in.ctx.Done(), sessionEnded
	for session != nil || !in.finished() {
		select {
		case <-in.alarm.C:
			in.tick()
		case <-in.keeper:
		case <-session:
			session = nil
		case <-cancelled:
			cancelled = nil
			var err error
			if errors.Is(intake.Err(), context.DeadlineExceeded) {
				err = fmt.Errorf("intake stopped: %w", intake.Err())
			}
			in.Stop(err)
		case <-forced:
			forced = nil
			in.force()
		}
	}
	in.alarm.Stop()
	in.closeOutboxes()
}

func (in *Inbox[M]) finished() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.tray.closed && len(in.ledger.all) == 0
}

func (in *Inbox[M]) advance(s stage) <-chan struct{} {
	switch s {
	case stopIntake:
		in.Stop(nil)
	case awaitHeld:
		return in.idle
	case finishAcks:
		in.mu.Lock()
		defer in.unlock()
		in.abandon()
	default:
	}
	return nil
}

func (*Inbox[M]) flush(context.Context) error { return nil }
func (*Inbox[M]) owed() error                 { return nil }
