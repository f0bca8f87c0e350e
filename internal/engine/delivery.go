package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// A Parcel is a received message as it arrived. It never changes.
type Parcel struct {
	Name, ID string
	Body     []byte
	Attempt  int

	// The program may change the map that it is given, so copies are made from
	// these, which are much cheaper to keep than a second map.
	headers []header
	request *request // nil for a plain message
}

type header struct{ key, value string }

func newParcel(m *adapters.Message, attempt int) Parcel {
	p := Parcel{Name: m.Name, ID: m.ID, Body: m.Body, Attempt: attempt}
	if m.Header != nil {
		p.headers = make([]header, 0, len(m.Header))
		for key, value := range m.Header {
			p.headers = append(p.headers, header{key, value})
		}
	}
	return p
}

// Header returns a new map of the headers, or nil if there are none.
func (p *Parcel) Header() map[string]string {
	if len(p.headers) == 0 {
		return nil
	}
	m := make(map[string]string, len(p.headers))
	for _, h := range p.headers {
		m[h.key] = h.value
	}
	return m
}

// A request is where, and until when, a reply is wanted.
type request struct {
	replyTo, correlationID string
	deadline               time.Time // zero if there is none
}

func (r *request) expired() bool {
	return r != nil && !r.deadline.IsZero() && time.Until(r.deadline) <= 0
}

// A state is where a delivery stands in its inbox's ledger.
type state uint8

const (
	unread    state = iota // on the channel, or queued for it
	held                   // the program has it
	settling               // waiting for a copy, a reply or another send to be confirmed
	parked                 // waiting for a timer
	returning              // taken back unread, to be released when intake has stopped
	stranded               // left on a closed channel that nobody was reading
	gone                   // no longer in the ledger
)

// A Delivery is one message from its arrival until it is settled.
type Delivery struct {
	Parcel
	owner owner
	ctx   atomic.Pointer[liveContext]
	trace *trace // nil without a Receive hook

	shelved   atomic.Bool
	forgotten atomic.Bool // it left the ledger while it was settling, or was stranded

	// The rest is guarded by the inbox's mutex.
	token      adapters.Token
	arrived    time.Duration
	offered    time.Duration // later than arrived, if it was postponed
	since      time.Duration // held since; 0 until the next sweep
	renewed    time.Duration
	wait       *wait
	serial     uint32 // of its arrival; wraps
	place      int32  // in the ledger
	deliveries int32  // the broker's count
	spared     int32  // how many of those were our own hand-backs
	state      state
	leased     bool // the broker awaits an outcome
	warned     bool
	withdrawn  bool
}

// An owner is the inbox of a delivery, or a test's stand-in.
type owner interface {
	// claim takes the right to settle d, which only the first caller gets. With
	// ack it settles d too.
	claim(d *Delivery, ack bool) bool

	// settle carries out the verdict on a claimed delivery.
	settle(*Delivery, Verdict)

	// values is the parent of the delivery's context.
	values(*Delivery) context.Context

	emit(Event)
}

// An Action is a way to settle a delivery.
type Action uint8

// The actions.
const (
	Ack Action = iota + 1
	Retry
	Reject
	Postpone
	Release
	Unforwarded // a send that it waited for failed: Retry, unless shutdown is to blame
	reply
)

// A Verdict is what the program decided about a delivery.
type Verdict struct {
	Action Action
	Cause  error
	Delay  time.Duration
	reply  *adapters.Message
}

// A Slot is embedded in the program's message type, and adds nothing to its API.
type Slot struct{ d Delivery }

func (s *Slot) delivery() *Delivery { return &s.d }

// A Carrier embeds a Slot.
type Carrier interface{ delivery() *Delivery }

// DeliveryOf returns the delivery in a Slot.
func DeliveryOf(c Carrier) *Delivery { return c.delivery() }

var errNoCause = errors.New("no cause was given")

// Claim takes the right to settle, which only the first caller gets. It must be
// followed by Resolve.
func (d *Delivery) Claim() bool { return d.owner != nil && d.owner.claim(d, false) }

// Shelve stops the clock that limits holding, or starts it anew, for a delivery
// that one of our own loops keeps from the program.
func (d *Delivery) Shelve(shelved bool) { d.shelved.Store(shelved) }

// Resolve settles a claimed delivery.
func (d *Delivery) Resolve(v Verdict) {
	if v.Cause == nil && (v.Action == Retry || v.Action == Reject) {
		v.Cause = errNoCause
	}
	d.traced(v.Cause)
	d.owner.settle(d, v)
}

// Settle settles the delivery, unless that has been done.
func (d *Delivery) Settle(v Verdict) {
	if v.Action == Ack {
		if d.owner != nil && d.owner.claim(d, true) {
			d.traced(nil)
		}
	} else if d.Claim() {
		d.Resolve(v)
	}
}

// Reply answers a claimed request with a message, which is copied.
func (d *Delivery) Reply(m *adapters.Message) { d.Resolve(Verdict{Action: reply, reply: m}) }

// Unsent reports a reply that could not be made or sent.
func (d *Delivery) Unsent(err error) {
	d.owner.emit(Event{Kind: Unsent, Name: d.Name, ID: d.ID, Count: 1, Err: fmt.Errorf("reply: %w", err)})
}

// Refuse answers a claimed request with a failure.
func (d *Delivery) Refuse(code, text string, cause error) {
	d.Resolve(Verdict{Action: reply, Cause: cause, reply: failureReply(code, text)})
}

// A trace is a delivery's passage through the Receive hook.
type trace struct {
	begin, end sync.Once
	values     context.Context
	done       func(error)
}

func (d *Delivery) traced(outcome error) {
	if d.trace == nil {
		return
	}
	d.owner.values(d)
	d.trace.end.Do(func() {
		if d.trace.done != nil {
			d.trace.done(outcome)
		}
	})
}

// Record makes c a delivery from no broker, whose verdict goes to report.
func Record(c Carrier, report func(Verdict)) { c.delivery().owner = &recorder{report: report} }

type recorder struct {
	claimed atomic.Bool
	report  func(Verdict)
}

func (r *recorder) claim(d *Delivery, ack bool) bool {
	first := !r.claimed.Swap(true)
	if first && ack {
		r.settle(d, Verdict{Action: Ack})
	}
	return first
}

func (r *recorder) settle(d *Delivery, v Verdict) {
	if v.Action == Unforwarded {
		v.Action = Retry
	}
	r.report(v)
	d.end(endSettled)
}

func (*recorder) emit(Event)                       {}
func (*recorder) values(*Delivery) context.Context { return context.Background() }
