package httpsqs_test

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/envelope"
)

func delayed(body string, d time.Duration) adapters.Message {
	due := time.Now().Add(d).Format(time.RFC3339Nano)
	return adapters.Message{Body: []byte(body), Delay: d, Header: map[string]string{adapters.HeaderNotBefore: due}}
}

// puts returns how many messages were ever put on the ladder of jobs.
func (r *rig) puts() (n int) {
	for rung := range 37 {
		st, err := r.client.Status(r.ctx, fmt.Sprintf("jobs~chanmq.wait.%02d", rung))
		r.ok(err)
		n += st.PutPos
	}
	return n
}

func TestDelays(t *testing.T) {
	for name, queries := range map[string][]string{"alone": {""}, "shared": {"?shared=true", "?shared=true"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var readers []*reader
			for _, query := range queries {
				readers = append(readers, r.subscribe(r.dial(r.connector(query)), jobs, 10))
			}
			r.publish(r.conn(), jobs,
				delayed("day", 24*time.Hour), delayed("3", 1900*time.Millisecond), delayed("2", time.Second), delayed("1", time.Millisecond))
			var got []string
			r.eventually("three are due", func() bool {
				for _, s := range readers {
					some, err := s.poll(time.Millisecond)
					r.ok(err)
					for _, m := range some {
						due, err := time.Parse(time.RFC3339, m.Header[adapters.HeaderNotBefore])
						r.ok(err)
						if early := time.Until(due); early > 0 {
							t.Errorf("%s came %v early", m.Body, early)
						}
					}
					got = append(got, bodies(some)...)
					s.settle(adapters.Ack, some...)
				}
				return len(got) >= 3
			})
			r.same(slices.Sorted(slices.Values(got)), numbers(1, 3))
			for _, s := range readers {
				r.ok(s.close())
			}
			r.same(r.left(), nil)
			if day, puts := r.unread("jobs~chanmq.wait.19"), r.puts(); day != 1 || puts > 10*len(readers) {
				t.Errorf("%d wait for a day, after %d puts", day, puts)
			}
		})
	}
}

func TestSecondReceiverDoesNotMultiplyDelays(t *testing.T) {
	const total = 200
	r := newRig(t)
	r.subscribe(r.conn(), jobs, 0)
	r.subscribe(r.conn(), jobs, 0)
	var batch []adapters.Message
	for i, body := range numbers(1, total) {
		batch = append(batch, delayed(body, 2*time.Second+time.Duration(i)*time.Millisecond))
	}
	r.publish(r.conn(), jobs, batch...)
	r.eventually("all are due", func() bool {
		return r.unread("jobs") >= total && len(slices.Compact(slices.Sorted(slices.Values(r.left())))) == total
	})
	if n := r.unread("jobs"); n > 3*total {
		t.Errorf("%d messages became %d", total, n)
	}
}

func TestDelayOutlastsARestartAndAFullQueue(t *testing.T) {
	r := newRig(t)
	r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 10))
	r.put(1, 10)
	r.ok(r.publish(r.conn(), jobs, delayed("0", time.Millisecond))[0].Err)
	r.Restart()
	r.subscribe(r.conn(), jobs, 0)
	r.eventually("it is due", func() bool { return slices.Equal(r.left(), numbers(0, 10)) })
}

func TestDelayIsFoundThoughItsSenderDiedBeforeRinging(t *testing.T) {
	r := newRig(t)
	life, die := context.WithCancel(r.ctx)
	defer die()
	cfg := r.config(r.DirectURL())
	cfg.Addr, _ = swallow(t, cfg.Addr, func(write []byte) int {
		if at := bytes.Index(write, []byte("last words")); at >= 0 {
			die()
			return at + len("last words")
		}
		return -1
	})
	connector, err := cfg.Connector()
	r.ok(err)
	p, err := r.dial(connector).Publisher(r.ctx, jobs)
	r.ok(err)
	if wait := p.Publish(life, []adapters.Message{delayed("last words", time.Millisecond)}); wait == nil {
		t.Fatal("the send was confirmed")
	}
	r.eventually("it is stored", func() bool { return r.unread("jobs~chanmq.wait.00") == 1 })
	r.same(bodies(r.subscribe(r.conn(), jobs, 1).take(1)), []string{"last words"})
}

func TestRemoveKeepsTheRestInOrder(t *testing.T) {
	r := newRig(t)
	want := numbers(1, 3000)
	r.publish(r.conn(), jobs, messages(want)...)
	remove := func(b adapters.Browser, m adapters.Message) {
		r.ok(b.Remove(r.ctx, m.Token))
		want = slices.DeleteFunc(want, func(body string) bool { return body == string(m.Body) })
	}
	first, all := r.walk(r.conn())
	second, _ := r.walk(r.conn())
	r.same(bodies(all), want)

	for _, i := range []int{2999, 2, 1500, 0} {
		remove(first, all[i])
		r.is(second.Remove(r.ctx, all[i].Token), adapters.ErrGone)
		r.same(r.left(), want)
	}
	r.ok(first.Close(r.ctx))
	r.is(second.Remove(r.ctx, all[0].Token), adapters.ErrGone)
	remove(second, all[1])
	r.ok(second.Close(r.ctx))
	r.same(r.left(), want)
	// Two removed messages have yet to reach the head, and each has a mark from both browsers.
	if unread, marks := r.unread("jobs"), r.unread("jobs~chanmq.removed"); unread != 2997 || marks != 4 {
		t.Errorf("%d slots and %d marks are in use", unread, marks)
	}

	s := r.subscribe(r.conn(), jobs, 4096)
	got := s.take(len(want))
	r.same(bodies(got), want)
	s.settle(adapters.Ack, got...)
	r.eventually("all is freed", func() bool { return r.unread("jobs")+r.unread("jobs~chanmq.removed") == 0 })
}

func TestRemovalDoesNotOutliveItsMessage(t *testing.T) {
	r := newRig(t)
	r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 10))
	conn, same := r.conn(), slices.Repeat([]string{"same"}, 5)
	for range 5 {
		r.publish(conn, jobs, messages(same)...)
		b, all := r.walk(conn)
		r.same(bodies(all), same)
		for _, m := range slices.Backward(all) {
			r.ok(b.Remove(r.ctx, m.Token))
		}
		r.ok(b.Close(r.ctx))
	}
}

func TestRemovingWhatWasTakenLeavesNoMark(t *testing.T) {
	r := newRig(t)
	r.put(1, 2)
	b, all := r.walk(r.conn())
	r.plain("name=jobs&opt=get", "")
	r.is(b.Remove(r.ctx, all[0].Token), adapters.ErrGone)
	if marks := r.unread("jobs~chanmq.removed"); marks != 0 {
		t.Errorf("%d marks are left", marks)
	}
	r.ok(b.Close(r.ctx))
	r.same(r.left(), numbers(2, 2))
}

func TestPlainResponder(t *testing.T) {
	r := newRig(t)
	conn, service := r.conn(), adapters.Address{Kind: adapters.Service, Name: "quotes"}
	name := strings.Repeat("a", 24)
	inbox := r.subscribe(conn, adapters.Address{Kind: adapters.Inbox, Name: name}, 0)
	r.publish(conn, service, adapters.Message{ReplyTo: name, CorrelationID: "7", Body: []byte("ping")})

	var request adapters.Message
	envelope.Open(&request, []byte(r.plain("name=quotes&opt=get", "")), time.Now())
	for _, reply := range []string{
		"not an envelope",
		"chanmq/1 corr=" + strings.Repeat("b", 24) + "7\nfor another client",
		"chanmq/1 corr=" + request.CorrelationID + "\npong",
	} {
		r.plain("opt=put&name="+request.ReplyTo, url.QueryEscape(reply))
	}
	if got := inbox.take(1)[0]; got.CorrelationID != "7" || string(got.Body) != "pong" {
		t.Errorf("got %q for call %q", got.Body, got.CorrelationID)
	}
	r.ok(inbox.close())
	if st, err := r.client.Status(r.ctx, request.ReplyTo); err != nil || st.Unread != 0 || st.Capacity != 32768 {
		t.Errorf("the reply queue is left as %+v, %v", st, err)
	}
}

func TestPlainCaller(t *testing.T) {
	r := newRig(t)
	conn := r.conn()
	r.plain("name=quotes&opt=put", url.QueryEscape("chanmq/1 reply=mine&corr=7\nping"))
	request := r.subscribe(conn, adapters.Address{Kind: adapters.Service, Name: "quotes"}, 1).take(1)[0]
	replies := r.publish(conn, adapters.Address{Kind: adapters.Inbox},
		adapters.Message{Name: "no\x00where", Body: []byte("lost")},
		adapters.Message{Name: request.ReplyTo, CorrelationID: request.CorrelationID, Body: []byte("pong")})
	r.is(replies[0].Err, adapters.ErrInvalidName)
	r.ok(replies[1].Err)
	if got := r.plain("name=mine&opt=get", ""); got != "chanmq/1 corr=7\npong" {
		t.Errorf("got %q", got)
	}
}

func TestRepliesWrapTheirRing(t *testing.T) {
	r := newRig(t)
	conn, name := r.conn(), "123456789"
	const queue = "~chanmq.reply.26"
	r.ok(r.client.SetMaxQueue(r.ctx, queue, 1000))
	answer := func(bodies []string) {
		batch := messages(bodies)
		for i := range batch {
			batch[i].Name, batch[i].CorrelationID = queue, name+"1"
		}
		r.publish(conn, adapters.Address{Kind: adapters.Inbox}, batch...)
	}
	answer(numbers(1, 1001)) // to a client that died
	if !r.noticed(adapters.Dropped) {
		t.Error("a reply that found no room was not reported")
	}
	inbox := r.subscribe(conn, adapters.Address{Kind: adapters.Inbox, Name: name}, 0)
	for first := 2000; first < 5000; first += 300 {
		answer(numbers(first, first+299))
		r.same(bodies(inbox.take(300)), numbers(first, first+299))
	}
}
