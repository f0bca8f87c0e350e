package adaptertest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/codec"
)

// Promise 12: what cannot work is refused at once, and costs nothing else.
var refusalTests = []test{
	{quick, always, missingFeaturesAreRefused},
	{quick, always, badURLsAreRefused},
	{quick, always, badNamesAreRefused},
	{quick, always, oddNamesAreRefusedOrKeptApart},
	{quick, always, unusableTypesAreRefused},
	{quick, always, senselessBindingsAreRefused},
}

// bindBoth returns the errors of binding each end of an address.
func bindBoth[T any](e *env, c *client, address bind.Address[T]) []error {
	_, recvErr := bind.Recv(e.ctx, c.Conn, address)
	_, sendErr := bind.Send(e.ctx, c.Conn, address)
	return []error{recvErr, sendErr}
}

func bindProcedure(e *env, c *client, p bind.Procedure[int, int]) []error {
	_, serveErr := bind.Serve(e.ctx, c.Conn, p)
	_, clientErr := bind.Client(e.ctx, c.Conn, p)
	return []error{serveErr, clientErr}
}

// expectUnharmed checks that a connection has stayed up, and still works.
func (e *env) expectUnharmed(c *client) {
	e.Helper()
	address := e.work()
	r := recv(e, c, address)
	e.ok(send(e, c, address).Publish(e.ctx, 1))
	e.take(r, 1).Ack()
	equal(e, "Stats.Disconnects", c.Stats().Disconnects, 0)
}

func missingFeaturesAreRefused(e *env) {
	c, name := e.connect(), newName()
	for f, try := range map[feature]func() []error{
		queues:    func() []error { return bindBoth(e, c, bind.Queue[int](name)) },
		topics:    func() []error { return bindBoth(e, c, bind.Topic[int](name)) },
		groups:    func() []error { return bindBoth(e, c, bind.Topic[int](name).Group("g")) },
		wildcards: func() []error { return bindBoth(e, c, bind.Topic[int](name+".*")) },
		services:  func() []error { return bindProcedure(e, c, bind.Service[int, int](name)) },
		surveys:   func() []error { return bindProcedure(e, c, bind.Survey[int, int](name)) },
	} {
		if e.has(f) {
			continue
		}
		for _, err := range try() {
			e.wantErr(err, errors.ErrUnsupported)
			if !strings.Contains(err.Error(), name) {
				e.Errorf("error %q does not name the address", err)
			}
		}
	}
	if !e.has(delays) {
		e.wantErr(send(e, c, e.work()).Publish(e.ctx, 1, bind.WithDelay(time.Second)), errors.ErrUnsupported)
	}
	if e.has(noQueues) {
		_, err := listFailures(e.ctx, c, e.work())
		e.wantErr(err, errors.ErrUnsupported)
	}
	e.expectUnharmed(c)
}

func badURLsAreRefused(e *env) {
	const password = "hunter2-secret"
	url := e.server.URL()
	scheme, _, _ := strings.Cut(url, "://")
	unknownParameter := url + "?no_such_parameter=1"
	if strings.Contains(url, "?") {
		unknownParameter = url + "&no_such_parameter=1"
	}
	for _, bad := range []string{
		"", unknownParameter, "no-such-scheme://127.0.0.1", scheme + "://user:" + password + "@127.0.0.1:port",
	} {
		c, err := chanmq.Open(e.ctx, bad)
		if err == nil {
			e.ok(c.Close())
		}
		e.wantErr(err, chanmq.ErrInvalidConfig)
		if strings.Contains(err.Error(), password) {
			e.Errorf("error %q shows the password", err)
		}
	}
}

func badNamesAreRefused(e *env) {
	c := e.connect()
	errs := bindBoth(e, c, workAt[int](e, ""))
	if e.has(topics) {
		for _, name := range []string{"", "a..b", ".a", "a b", "a\r\nPUB b 0", "a.>.b", "a*"} {
			errs = append(errs, bindBoth(e, c, bind.Topic[int](name))...)
		}
	}
	if e.has(services) {
		errs = append(errs, bindProcedure(e, c, bind.Service[int, int](""))...)
	}
	for _, err := range errs {
		e.wantErr(err, chanmq.ErrInvalidName)
	}
	e.expectUnharmed(c)
}

// Brokers differ in the names that they take. One that is taken must work, with
// the names derived from it, and must not be confused with its neighbour.
func oddNamesAreRefusedOrKeptApart(e *env) {
	c, stem := e.connect(), newName()
	suffixes := []string{
		"", ".a", "_a", "-a", ".A", " a", "+a", "%20a", "/a", "\r\na", "a", "&opt=reset", "#ephemeral", "é", "\x00", "\xff",
	}
	for _, length := range []int{60, 64, 250, 255, 5000} {
		suffixes = append(suffixes, strings.Repeat("n", length-len(stem)))
	}
	receivers := map[int]*bind.Receiver[int]{}
	for n, suffix := range suffixes {
		r, err := bind.Recv(e.ctx, c.Conn, workAt[int](e, stem+suffix))
		if err == nil {
			receivers[n] = r
		} else if !errors.Is(err, chanmq.ErrInvalidName) {
			e.Fatalf("name %.40q: got error %.300v, want success or ErrInvalidName", stem+suffix, err)
		}
	}
	for n := range receivers {
		e.ok(send(e, c, workAt[int](e, stem+suffixes[n])).Publish(e.ctx, n))
	}
	for n, r := range receivers {
		m := e.take(r, n)
		equal(e, "Name", m.Name, stem+suffixes[n])
		m.Reject(errJob)
	}
	e.eventually("every message to be failed", func() bool { return c.Stats().Failed == uint64(len(receivers)) })
	e.expectUnharmed(c)
	e.ok(c.Drain(e.timeout(patience)))
}

func unusableTypesAreRefused(e *env) {
	c := e.connect()
	expectUnusable[chan int](e, c)
	expectUnusable[struct{ hidden int }](e, c)
	expectUnusable[fmt.Stringer](e, c)
	equal(e, "Stats.Bindings", c.Stats().Bindings, 0)
}

func expectUnusable[T any](e *env, c *client) {
	e.Helper()
	for _, cd := range []codec.Codec[T]{codec.JSON[T](), codec.Gob[T]()} {
		for _, err := range bindBoth(e, c, workAt[T](e, newName()).Codec(cd)) {
			if err == nil {
				e.Errorf("%T was bound, though its values cannot make the round trip", cd)
			}
		}
	}
}

func senselessBindingsAreRefused(e *env) {
	c := e.connect()
	_, groupOfQueue := bind.Recv(e.ctx, c.Conn, bind.Queue[int](newName()).Group("g"))
	_, noRoom := bind.Recv(e.ctx, c.Conn, e.work(), bind.WithMaxInFlight(-1))
	_, nilChannel := bind.RecvChan(e.ctx, c.Conn, e.work(), nil)
	errs := map[string]error{"a group of a queue": groupOfQueue, "a negative limit": noRoom, "a nil channel": nilChannel}
	if e.has(queues) {
		_, errs["a buffered channel on a queue"] = bind.RecvChan(e.ctx, c.Conn, e.work(), make(chan int, 1))
	}
	for what, err := range errs {
		if err == nil {
			e.Errorf("%s was accepted", what)
		}
	}
	equal(e, "Stats.Bindings", c.Stats().Bindings, 0)
}
