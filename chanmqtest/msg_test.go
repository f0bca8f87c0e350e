package chanmqtest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/chanmqtest"
)

func TestNewMsgRecordsTheFirstSettlement(t *testing.T) {
	boom := errors.New("boom")
	for _, c := range []struct {
		settle func(*bind.Msg[int])
		want   chanmqtest.Outcome
		cause  error
		delay  time.Duration
	}{
		{func(m *bind.Msg[int]) { m.Ack() }, chanmqtest.Acked, nil, 0},
		{func(m *bind.Msg[int]) { m.Retry(boom) }, chanmqtest.Retried, boom, 0},
		{func(m *bind.Msg[int]) { m.Reject(boom) }, chanmqtest.Rejected, boom, 0},
		{func(m *bind.Msg[int]) { m.Postpone(time.Hour) }, chanmqtest.Postponed, nil, time.Hour},
	} {
		t.Run(string(c.want), func(t *testing.T) {
			m, s := chanmqtest.NewMsg(7)
			if s.Outcome() != chanmqtest.Unsettled || m.Context().Err() != nil {
				t.Fatalf("a new message is %s, and its context's error is %v", s.Outcome(), m.Context().Err())
			}
			c.settle(m)
			m.Reject(errors.New("too late"))
			<-s.Done()
			<-m.Context().Done()
			if s.Outcome() != c.want || !errors.Is(s.Cause(), c.cause) || s.Delay() != c.delay {
				t.Errorf("got %s, %v, %v; want %s, %v, %v", s.Outcome(), s.Cause(), s.Delay(), c.want, c.cause, c.delay)
			}
		})
	}
}
