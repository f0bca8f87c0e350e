package rabbitmq_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
)

// walk browses a queue to its end, and leaves the browser open.
func (s *session) walk(name string) (adapters.Browser, []adapters.Message) {
	s.Helper()
	b := must(s.conn.Browse(s.ctx, queue(name)))(s)
	var seen []adapters.Message
	for {
		m, err := b.Next(s.ctx)
		if errors.Is(err, io.EOF) {
			return b, seen
		}
		check(s, err)
		seen = append(seen, m)
	}
}

func testBrowse(h *host) {
	const total = 200
	s := h.dial()
	b, seen := s.walk("q")
	equal(h, "messages in a missing queue", len(seen), 0)
	check(h, b.Close(h.ctx))

	s.send(queue("q"), numbered("q", total)...)
	b, seen = s.walk("q")
	equal(h, "messages seen", len(seen), total)
	for i := 0; i < total; i += 2 {
		check(h, b.Remove(h.ctx, seen[i].Token))
	}
	wantError(h, b.Remove(h.ctx, seen[0].Token), adapters.ErrGone)
	check(h, b.Close(h.ctx))

	b, seen = s.walk("q")
	equal(h, "messages left", len(seen), total/2)
	for i, m := range seen {
		equal(h, "body", string(m.Body), strconv.Itoa(2*i+1))
		check(h, b.Remove(h.ctx, m.Token))
	}
	check(h, b.Close(h.ctx))
	s.send(queue("q"), adapters.Message{Name: "q", Body: []byte("last")})
	equal(h, "what follows the removed", string(h.get("q").Body), "last")
}

func testBrowsingOutlastsDeliveryLimit(h *host) {
	h.declare("q", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": 20})
	s := h.dial()
	s.send(queue("q"), numbered("q", 3)...)
	for range 25 {
		b, seen := s.walk("q")
		equal(h, "messages seen", len(seen), 3)
		equal(h, "headers", len(seen[0].Header), 0)
		check(h, b.Close(h.ctx))
	}
}

// watchedConn shows what it has read before it passes that on.
type watchedConn struct {
	net.Conn
	saw func([]byte)
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.saw(p[:n])
	return n, err
}

// failures fills a quorum queue, and has later connections call taken as each message arrives.
func (h *host) failures(n int, taken func()) {
	h.cfg.Queue.Quorum = true
	const body = "a failure"
	h.dial().send(queue("q"), slices.Repeat([]adapters.Message{{Name: "q", Body: []byte(body)}}, n)...)
	h.cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return watchedConn{conn, func(read []byte) {
			if bytes.Contains(read, []byte(body)) {
				taken()
			}
		}}, err
	}
}

// The queue stalls once it has given up its first message, as the walk asks how many follow.
func testBrowsingWaitsForASlowQueue(h *host) {
	h.failures(3, sync.OnceFunc(func() { h.stall("q", 600*time.Millisecond) }))
	b, seen := h.dial().walk("q")
	equal(h, "messages seen", len(seen), 3)
	check(h, b.Close(h.ctx))
}

// The queue stalls before every count. If one gets through all the same, the walk is whole.
func testBrowsingABusyQueueNeverEndsEarlyInSilence(h *host) {
	const total = 12
	h.failures(total, func() { h.stall("q", 400*time.Millisecond) })
	b := must(h.dial().conn.Browse(h.ctx, queue("q")))(h)
	seen := 0
	_, err := b.Next(h.ctx)
	for ; err == nil; seen++ {
		_, err = b.Next(h.ctx)
	}
	if seen < total && !strings.Contains(err.Error(), "too busy") {
		h.Errorf("the walk ended with %v after %d of %d messages", err, seen, total)
	}
	check(h, b.Close(h.ctx))
}

func testRemovalWaitsForASlowQueue(h *host) {
	const stall = 2 * time.Second
	h.failures(2, func() {})
	b, seen := h.dial().walk("q")
	start := time.Now()
	h.stall("q", stall)
	check(h, b.Remove(h.ctx, seen[0].Token))
	if took := time.Since(start); took < stall {
		h.Errorf("Remove returned after %v, while the queue could not have seen it", took)
	}
	check(h, b.Close(h.ctx))
}
