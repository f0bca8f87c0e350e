package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bind"
)

const workers = 8

var errRefused = errors.New("refused by the benchmark")

// run binds a receiver, and has loop use it until the trial ends.
func (c *ourClient[T]) run(a bind.Address[T], loop func(*bind.Receiver[T]) error, options ...bind.RecvOption) bind.Binding {
	r, err := bind.Recv(c.t.Context(), c.in, a, options...)
	c.t.Must(err)
	c.t.Go(func() { c.t.Must(loop(r)) })
	return r
}

func ranging[T any](each func(*bind.Msg[T])) func(*bind.Receiver[T]) error {
	return func(r *bind.Receiver[T]) error {
		for m := range r.C {
			each(m)
		}
		return r.Err()
	}
}

// accept acks first, so that nothing is held once every value has arrived.
func (c *ourClient[T]) accept(m *bind.Msg[T]) {
	seq, intact := c.inspect(m.Value)
	intact = intact && (!c.headers || m.Header[hand.TraceKey] == header.Trace && m.Header[hand.TenantKey] == header.Tenant)
	m.Ack()
	c.t.Arrive(seq, intact)
}

func (c *ourClient[T]) handle(_ context.Context, m *bind.Msg[T]) error {
	c.arrive(c.t, m.Value)
	return nil
}

func (c *ourClient[T]) rangeOverC(queue string) bind.Binding {
	return c.run(c.address(queue), ranging(c.accept))
}

func (c *ourClient[T]) recvChan(queue string) bind.Binding {
	values := make(chan T)
	b, err := bind.RecvChan(c.t.Context(), c.in, c.address(queue), values)
	c.t.Must(err)
	go func() {
		for v := range values {
			c.arrive(c.t, v)
		}
	}()
	c.t.Go(func() {
		<-b.Done()
		close(values)
		c.t.Must(b.Err())
	})
	return b
}

func (c *ourClient[T]) each(queue string) bind.Binding {
	return c.run(c.address(queue), func(r *bind.Receiver[T]) error { return r.Each(workers, c.handle) })
}

func (c *ourClient[T]) eachByKey(queue string) bind.Binding {
	key := func(v T) string {
		seq, _ := c.inspect(v)
		return strconv.Itoa(seq % 100) // small numbers cost no allocation
	}
	return c.run(c.address(queue), func(r *bind.Receiver[T]) error { return r.EachByKey(workers, key, c.handle) })
}

func (c *ourClient[T]) eachBatch(queue string) bind.Binding {
	return c.run(c.address(queue), func(r *bind.Receiver[T]) error {
		return r.EachBatch(100, 5*time.Millisecond, func(_ context.Context, batch []*bind.Msg[T]) error {
			for _, m := range batch {
				c.arrive(c.t, m.Value)
			}
			return nil
		})
	})
}

// next returns a sender to a new queue, whose messages are checked.
func (c *ourClient[T]) next() *bind.Sender[T] {
	queue := c.t.Name()
	c.rangeOverC(queue)
	return c.sender(c.out, queue)
}

func (c *ourClient[T]) pipe(queue string) bind.Binding {
	out := c.next()
	return c.run(c.address(queue), func(r *bind.Receiver[T]) error {
		return bind.Pipe(r, out, 1, func(_ context.Context, m *bind.Msg[T]) (T, error) { return m.Value, nil })
	})
}

func (c *ourClient[T]) ackAfter(queue string) bind.Binding {
	out := c.next()
	return c.run(c.address(queue), ranging(func(m *bind.Msg[T]) { m.AckAfter(out.Go(m.Context(), m.Value)) }))
}

// retryOnce fails each message once, with no wait before its second delivery.
func (c *ourClient[T]) retryOnce(queue string) bind.Binding {
	return c.run(c.address(queue), ranging(func(m *bind.Msg[T]) {
		if m.Attempt == 1 {
			m.Retry(errRefused)
		} else {
			c.accept(m)
		}
	}), bind.WithRetry(bind.Delays(0)))
}

// reject fails every message, and checks what reaches the failure queue.
func (c *ourClient[T]) reject(queue string) bind.Binding {
	failed := c.t.Name()
	c.rangeOverC(failed)
	return c.run(c.address(queue).FailureQueue(failed), ranging(func(m *bind.Msg[T]) { m.Reject(errRefused) }))
}

// rejectBacklog moves all that was sent to the failure queue.
func (c *ourClient[T]) rejectBacklog(queue string) {
	r, err := bind.Recv(c.t.Context(), c.in, c.address(queue))
	c.t.Must(err)
	for range c.t.Sent() {
		m, open := <-r.C
		if !open {
			c.t.Must(errors.Join(errors.New("the receiver ended"), r.Err()))
		}
		m.Reject(errRefused)
	}
	c.t.Must(r.Drain(c.t.Context()))
}

// walk is not waited for, since NSQ ends a listing only after a silence.
func (c *ourClient[T]) walk(queue string, each func(*bind.Failure[T])) {
	c.t.Go(func() {
		for f, err := range bind.Failures(c.t.Context(), c.in, c.address(queue)) {
			c.t.Must(err)
			each(f)
		}
	})
}

func (c *ourClient[T]) list(queue string) bind.Binding {
	c.walk(queue, func(f *bind.Failure[T]) { c.arrive(c.t, f.Value) })
	return nil
}

func (c *ourClient[T]) replay(queue string) bind.Binding {
	b := c.rangeOverC(queue)
	c.walk(queue, func(f *bind.Failure[T]) { c.t.Must(f.Replay(c.t.Context())) })
	return b
}
