package adaptertest

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
)

// Promise 13: nothing is silent, and reporting never blocks.
var reportTests = []test{
	{quick, always, outcomesAreCountedLoggedAndOffered},
	{quick, always, reportsShowNoSecret},
	{heavy, always, unreadEventsBlockNothing},
}

func outcomesAreCountedLoggedAndOffered(e *env) {
	name := newName()
	c, r, s := ends(e, workAt[int](e, name), soon())
	events := c.Events(e.ctx)
	e.sendRange(s, 0, 2)
	e.take(r, 0).Ack()
	e.take(r, 1).Retry(errJob)
	again := e.take(r, 1)
	e.event(c, chanmq.EventRetried) // a copy can arrive before its confirmation does
	again.Reject(errJob)
	e.ok(c.Drain(e.ctx))

	var kinds []chanmq.EventKind
	for _, event := range rest(e, events) {
		if event.Kind == chanmq.EventRetried || event.Kind == chanmq.EventFailed {
			kinds = append(kinds, event.Kind)
			e.wantErr(event.Err, errJob)
			equal(e, "the event's Name", event.Name, name)
		}
	}
	equal(e, "events", kinds, []chanmq.EventKind{chanmq.EventRetried, chanmq.EventFailed})
	want := chanmq.Stats{Sent: 2, Received: 3, Acked: 1, Retried: 1, Failed: 1}
	if e.has(noQueues) {
		want.Received-- // the retry waited in the process
	}
	equal(e, "Stats", c.Stats(), want)
	if log := c.logged(); !strings.Contains(log, errJob.Error()) || !strings.Contains(log, name) {
		e.Errorf("the log does not name the address and the cause:\n%s", log)
	}
}

func reportsShowNoSecret(e *env) {
	const body = "4111-card-number"
	e.isolate()
	name := newName()
	c, r, s := ends(e, workAt[int](e, name))
	e.plainSend(name, adapters.Message{Body: []byte(`"` + body + `"`)}, adapters.Message{Body: []byte(body)})
	e.failedBodies(c, 2)
	e.server.Cut()
	e.ok(s.Publish(e.ctx, 0))
	e.event(c, chanmq.EventDisconnected, chanmq.EventInterrupted)

	text := fmt.Sprint(c.Close(), r.Err(), s.Err(), c.logged())
	for _, event := range c.reported(chanmq.EventFailed, chanmq.EventDisconnected, chanmq.EventInterrupted) {
		text += fmt.Sprintln(event.Err)
	}
	secrets := []string{body}
	if u, err := url.Parse(e.server.URL()); err == nil {
		if password, _ := u.User.Password(); password != "" && password != u.User.Username() {
			secrets = append(secrets, password)
		}
	}
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			e.Errorf("%q shows in:\n%s", secret, text)
		}
	}
}

func unreadEventsBlockNothing(e *env) {
	const n = 2000
	c, r, s := ends(e, e.work())
	events := c.Events(e.ctx)
	e.sendRange(s, 0, n)
	for range n {
		next(e, r.C).Reject(errJob)
	}
	e.ok(c.Drain(e.ctx))
	stats := c.Stats()
	equal(e, "Stats.Failed", stats.Failed, n)
	if offered := uint64(len(rest(e, events))); offered+stats.MissedEvents < n {
		e.Errorf("of %d failures, %d events were offered and %d counted as missed", n, offered, stats.MissedEvents)
	}
}
