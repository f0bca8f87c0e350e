package httpsqs_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

const largeQueue = "jobs~chanmq.large"

func (r *rig) setAside() (all []string) {
	for r.unread(largeQueue) > 0 {
		data, _, err := r.client.Get(r.ctx, largeQueue)
		r.ok(err)
		all = append(all, string(data))
	}
	return all
}

func TestOversizedMessagesAreSetAside(t *testing.T) {
	large := []string{strings.Repeat("1+1, 50%25\r\n", 100_000), strings.Repeat("x", 101)}
	for name, query := range map[string]string{"alone": "", "shared": "&shared=true"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.publish(r.conn(), jobs, messages([]string{"1", large[0], large[1], "2"})...)
			s := r.subscribe(r.dial(r.connector("?max_message_size=100"+query)), jobs, 10)
			got := s.take(2)
			r.same(bodies(got), numbers(1, 2))
			s.settle(adapters.Ack, got...)
			r.ok(s.close())
			r.same(r.left(), nil)
			r.same(r.setAside(), large)
			if !r.noticed(adapters.Warning) || r.noticed(adapters.Dropped) {
				t.Errorf("got notices %v", r.notices)
			}
		})
	}
}

func TestOversizedDelayHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	large := strings.Repeat("x", 2000)
	r.publish(r.conn(), jobs, delayed(large, time.Millisecond), delayed("1", time.Millisecond))
	s := r.subscribe(r.dial(r.connector("?max_message_size=1000")), jobs, 10)
	r.same(bodies(s.take(1)), numbers(1, 1))
	if aside := r.setAside(); len(aside) != 1 || !strings.HasSuffix(aside[0], "\n"+large) {
		t.Errorf("got %.80q", aside)
	}
}

func TestOversizedMessageStaysUntilItIsCopied(t *testing.T) {
	r := newRig(t)
	r.ok(r.client.SetMaxQueue(r.ctx, largeQueue, 10))
	want := slices.Repeat([]string{strings.Repeat("x", 2000)}, 11)
	r.publish(r.conn(), jobs, messages(want)...)
	s := r.subscribe(r.dial(r.connector("?max_message_size=1000")), jobs, 10)
	_, err := s.poll(patience)
	r.is(err, adapters.ErrFull)
	r.ok(s.close())
	r.same(r.left(), want[10:])
	r.same(r.setAside(), want[:10])
}
