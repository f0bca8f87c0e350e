package httpsqs_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/httpsqs"
)

func TestClientKeepsDataAndNames(t *testing.T) {
	r := newRig(t)
	const queue = `a "b",&opt=reset 张`
	texts := []string{
		"hello", "1+1=2, 50%25, 100%", "%00", "", "\xff\xfe\r\n", strings.Repeat("+large%", 100_000),
		"HTTPSQS_GET_END", "HTTPSQS_AUTH_FAILED",
	}
	for i, text := range texts {
		pos, err := r.client.Put(r.ctx, queue, []byte(text))
		r.ok(err)
		viewed, err := r.client.View(r.ctx, queue, pos)
		r.ok(err)
		if pos != i+1 || string(viewed) != text {
			t.Errorf("put %.20q in slot %d, and viewed %.20q", text, pos, viewed)
		}
	}
	st, err := r.client.Status(r.ctx, queue)
	r.ok(err)
	if want := (httpsqs.Status{Name: queue, Capacity: 1e6, PutPos: 8, PutLap: 1, GetLap: 1, Unread: 8}); st != want {
		t.Errorf("got %+v, want %+v", st, want)
	}
	for i, text := range texts {
		data, pos, err := r.client.Get(r.ctx, queue)
		r.ok(err)
		if pos != i+1 || string(data) != text {
			t.Errorf("got %.20q from slot %d, want %.20q", data, pos, text)
		}
	}
	_, _, err = r.client.Get(r.ctx, queue)
	r.is(err, httpsqs.ErrEmpty)
}

func TestClientManagesARing(t *testing.T) {
	r := newRig(t)
	r.ok(r.client.SetSyncTime(r.ctx, 2*time.Second))
	r.ok(r.client.SetMaxQueue(r.ctx, "jobs", 10))
	r.put(1, 10)
	_, err := r.client.Put(r.ctx, "jobs", []byte("11"))
	r.is(err, httpsqs.ErrFull)
	for range 4 {
		_, _, err := r.client.Get(r.ctx, "jobs")
		r.ok(err)
	}
	r.put(11, 12)
	st, err := r.client.Status(r.ctx, "jobs")
	r.ok(err)
	if want := (httpsqs.Status{Name: "jobs", Capacity: 10, PutPos: 2, PutLap: 2, GetPos: 4, GetLap: 1, Unread: 8}); st != want {
		t.Errorf("got %+v, want %+v", st, want)
	}
	r.is(r.client.SetMaxQueue(r.ctx, "jobs", 20), adapters.ErrRefused)
	r.ok(r.client.Reset(r.ctx, "jobs"))
	if n := r.unread("jobs"); n != 0 {
		t.Errorf("%d unread after Reset", n)
	}
}

func TestClientRefusesBadInput(t *testing.T) {
	r := newRig(t)
	small := r.newClient(r.config(r.DirectURL() + "?max_message_size=1000"))
	put := func(queue, data string) error {
		_, err := small.Put(r.ctx, queue, []byte(data))
		return err
	}
	r.is(put("", "x"), adapters.ErrInvalidName)
	r.is(put("a\x00b", "x"), adapters.ErrInvalidName)
	r.is(put(strings.Repeat("n", 257), "x"), adapters.ErrInvalidName)
	r.ok(put(strings.Repeat("n", 256), "x"))
	r.is(put("jobs", "a\x00b"), adapters.ErrRefused)
	r.is(put("jobs", strings.Repeat("x", 1001)), adapters.ErrTooLarge)
	r.is(small.SetMaxQueue(r.ctx, "jobs", 9), adapters.ErrInvalidConfig)
	err := small.SetSyncTime(r.ctx, 5)
	if r.is(err, adapters.ErrInvalidConfig); !strings.Contains(err.Error(), "is 5ns") {
		t.Errorf("got %v", err)
	}
	_, err = small.View(r.ctx, "jobs", 0)
	r.is(err, adapters.ErrInvalidConfig)

	r.plain("name=jobs&opt=put", strings.Repeat("x", 1001))
	r.put(2, 2)
	_, pos, err := small.Get(r.ctx, "jobs")
	r.is(err, adapters.ErrTooLarge)
	data, _, err := small.Get(r.ctx, "jobs")
	r.ok(err)
	if pos != 1 || string(data) != "2" {
		t.Errorf("got slot %d and then %q", pos, data)
	}

	r.ok(small.Close())
	r.is(put("jobs", "x"), net.ErrClosed)
}

func TestErrorsHideThePassword(t *testing.T) {
	r := newRig(t)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.URL) }))
	defer echo.Close()
	direct, proxied := r.config(r.DirectURL()).Addr, r.config(r.URL()).Addr
	r.Freeze()
	for _, c := range []struct {
		cfg  httpsqs.Config
		want error
	}{
		{httpsqs.Config{Addr: direct}, httpsqs.ErrBadPassword},
		{httpsqs.Config{Addr: proxied, Timeout: 20 * time.Millisecond}, os.ErrDeadlineExceeded},
		{httpsqs.Config{Addr: proxied, Timeout: time.Nanosecond}, os.ErrDeadlineExceeded}, // which the dial itself misses
		{httpsqs.Config{Addr: echo.Listener.Addr().String()}, adapters.ErrInvalidConfig},
	} {
		c.cfg.Password = "hunter2"
		connector, err := c.cfg.Connector()
		r.ok(err)
		_, dialErr := connector.Dial(r.ctx, nil)
		r.is(dialErr, c.want)

		client := r.newClient(c.cfg)
		_, putErr := client.Put(r.ctx, "jobs", []byte("x"))
		_, _, getErr := client.Get(r.ctx, "jobs")
		_, viewErr := client.View(r.ctx, "jobs", 1)
		_, statusErr := client.Status(r.ctx, "jobs")
		for _, err := range []error{dialErr, putErr, getErr, viewErr, statusErr, client.Reset(r.ctx, "jobs")} {
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v", c.cfg.Addr, err)
			}
			if !errors.Is(c.want, adapters.ErrInvalidConfig) {
				r.is(err, c.want)
			}
		}
	}
	r.is(httpsqs.ErrBadPassword, adapters.ErrDenied)
}

// overdue is a context whose deadline has passed, and whose timer has yet to fire.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestClientEndsWithItsContext(t *testing.T) {
	r := newRig(t)
	client := r.newClient(r.config(r.URL() + "?timeout=1h"))
	r.Freeze()
	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := client.Status(ctx, "jobs")
	r.is(err, context.DeadlineExceeded)
	_, err = client.Status(overdue{r.ctx}, "jobs")
	r.is(err, context.DeadlineExceeded)
	r.Thaw()
	_, err = client.Status(r.ctx, "jobs")
	r.ok(err)
}

func TestClientIsConcurrent(t *testing.T) {
	r := newRig(t)
	var wg sync.WaitGroup
	for _, queue := range numbers(1, 32) {
		wg.Go(func() {
			for range 10 {
				_, putErr := r.client.Put(r.ctx, queue, []byte(queue))
				data, _, err := r.client.Get(r.ctx, queue)
				if err = errors.Join(putErr, err); err != nil || string(data) != queue {
					t.Errorf("queue %s: got %q, %v", queue, data, err)
				}
			}
		})
	}
	wg.Wait()
}
