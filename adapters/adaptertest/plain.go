package adaptertest

import (
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/bind"
)

// Promise 14, as far as it shows above the adapter. The plain client here is
// the adapter itself, with none of chanmq's metadata.
var plainTests = []test{
	{quick, always, plainClientReadsTheCodecsBytes},
	{quick, always, plainClientsMessageIsFirstClass},
	{quick, always, forgedMetadataLosesNothing},
}

// plain opens an adapter's connection, around the proxy.
func (e *env) plain() adapters.Conn {
	e.Helper()
	conn, err := e.connector().Dial(e.ctx, func(adapters.Notice) {})
	e.ok(err)
	e.closeLater(conn)
	return conn
}

// plainSend publishes to a work address, and waits for confirmation.
func (e *env) plainSend(name string, batch ...adapters.Message) {
	e.Helper()
	address := e.workAddress(name)
	address.Group = ""
	p, err := e.plain().Publisher(e.ctx, address)
	e.ok(err)
	e.closeLater(p)
	for i := range batch {
		batch[i].Name = name
	}
	if wait := p.Publish(e.ctx, batch); wait != nil {
		e.ok(wait(e.ctx))
	}
	for i := range batch {
		e.ok(batch[i].Err)
	}
}

func (e *env) plainSubscribe(name string) adapters.Subscription {
	e.Helper()
	sub, err := e.plain().Subscribe(e.ctx, e.workAddress(name))
	e.ok(err)
	e.closeLater(sub)
	if e.traits.Acks {
		e.ok(sub.SetWindow(e.ctx, 1))
	}
	return sub
}

func (e *env) plainReceive(sub adapters.Subscription) adapters.Message {
	e.Helper()
	buf := make([]adapters.Message, 1)
	_, err := sub.Receive(e.timeout(patience), buf)
	e.ok(err)
	if e.traits.Acks {
		e.ok(sub.Settle(e.ctx, []adapters.Outcome{{Token: buf[0].Token, Op: adapters.Ack}}))
	}
	return buf[0]
}

// lease is how long the broker waits for an Extend, or 0 if it needs none.
func (e *env) lease() time.Duration {
	e.Helper()
	return e.plainSubscribe(newName()).Lease()
}

func (e *env) countsDeliveries() bool {
	e.Helper()
	name := newName()
	sub := e.plainSubscribe(name)
	e.plainSend(name, adapters.Message{Body: []byte("0")})
	return e.plainReceive(sub).Deliveries > 0
}

func plainClientReadsTheCodecsBytes(e *env) {
	type point struct{ X, Y int }
	name := newName()
	sub := e.plainSubscribe(name)
	s := send(e, e.connect(), workAt[point](e, name))
	for _, header := range []bind.Header{nil, {"Tenant": "acme"}} {
		e.ok(s.Publish(e.ctx, point{1, 2}, headerOptions(header)...))
		m := e.plainReceive(sub)
		equal(e, "the body", string(m.Body), `{"X":1,"Y":2}`)
		e.expectHeader(m.Header, header)
	}
}

func plainClientsMessageIsFirstClass(e *env) {
	name := newName()
	c, r, _ := ends(e, workAt[int](e, name), soon())
	e.plainSend(name, adapters.Message{Body: []byte("\ufeff 42\r\n")})
	for attempt := 1; attempt <= 3; attempt++ {
		m := e.take(r, 42)
		equal(e, "Attempt", m.Attempt, attempt)
		e.expectHeader(m.Header, nil)
		m.Retry(errJob)
	}
	equal(e, "failures", e.failedBodies(c, 1), []string{"\ufeff 42\r\n"})
}

func forgedMetadataLosesNothing(e *env) {
	name := newName()
	_, r, _ := ends(e, workAt[int](e, name))
	for _, value := range []string{"", "soon", "-5", strings.Repeat("9", 30)} {
		e.plainSend(name, adapters.Message{
			Body:   []byte("1"),
			Header: map[string]string{adapters.HeaderAttempt: value, adapters.HeaderNotBefore: value},
		})
		m := e.take(r, 1)
		if m.Attempt < 1 {
			e.Errorf("with the header %q, Attempt is %d", value, m.Attempt)
		}
		m.Ack()
	}
}
