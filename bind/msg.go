package bind

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chanmq/chanmq/internal/engine"
)

// Header holds a message's headers. Keys are case-sensitive.
type Header map[string]string

// slot keeps the name of an embedded field out of the API.
type slot = engine.Slot

// A Msg is a value that was received and must be settled, by Ack, AckAfter, Retry,
// Reject or Postpone. The first of those calls wins, from any goroutine. None
// waits for the broker, and on a message that is no longer ours they do nothing.
type Msg[T any] struct {
	Value   T
	Name    string // the concrete queue or subject
	ID      string // empty if the sender gave none and the broker has none
	Header  Header // nil if there are none
	Attempt int    // from 1; counts the broker's redeliveries too, where it does

	slot
}

func (m *Msg[T]) state() *engine.Delivery { return engine.DeliveryOf(&m.slot) }

// Context ends when the message is no longer ours: it was settled, held for too
// long, or went back to the broker in an outage or at Close. It does not end when
// intake stops. It has the values of the context given to [Recv].
func (m *Msg[T]) Context() context.Context { return m.state().Context() }

// Ack removes the message from the broker.
func (m *Msg[T]) Ack() { m.state().Settle(engine.Verdict{Action: engine.Ack}) }

// AckAfter acks the message once a send is confirmed, on any broker, and retries
// it if the send fails. If a shutdown of both ends is why, it just goes back.
func (m *Msg[T]) AckAfter(sent *Future[Receipt]) {
	if sent == nil {
		m.Retry(errors.New("AckAfter was given a nil future"))
	} else if d := m.state(); d.Claim() {
		sent.then(d)
	}
}

// Retry has the message come again after the wait that the schedule gives, or
// moves it to the failure queue if the schedule has run out or the cause is [Permanent].
func (m *Msg[T]) Retry(cause error) {
	if isPermanent(cause) {
		m.Reject(cause)
		return
	}
	m.state().Settle(engine.Verdict{Action: engine.Retry, Cause: cause})
}

// Reject moves the message to the failure queue now.
func (m *Msg[T]) Reject(cause error) {
	m.state().Settle(engine.Verdict{Action: engine.Reject, Cause: cause})
}

// Postpone is for a message that is not at fault. It stays with this receiver,
// and comes again on C after d, as the same attempt. If the broker would not let
// us hold it for that long, it waits there instead.
func (m *Msg[T]) Postpone(d time.Duration) {
	m.state().Settle(engine.Verdict{Action: engine.Postpone, Delay: d})
}

// String shows the exported fields.
func (m *Msg[T]) String() string {
	return fmt.Sprintf("{Value:%+v Name:%s ID:%s Header:%v Attempt:%d}", m.Value, m.Name, m.ID, m.Header, m.Attempt)
}

// release gives back a message that the program never saw.
func (m *Msg[T]) release() { m.state().Settle(engine.Verdict{Action: engine.Release}) }
