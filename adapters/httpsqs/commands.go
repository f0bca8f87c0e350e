package httpsqs

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"strconv"
)

// A target is how every request to one queue begins. It holds the password.
// Requests are POSTs, which nothing on the way takes to be safe to repeat.
type target string

func (c *Config) target(queue string) target {
	auth := ""
	if c.Password != "" {
		auth = "auth=" + url.QueryEscape(c.Password) + "&"
	}
	return target(opening + "?" + auth + "name=" + url.QueryEscape(queue) + "&opt=")
}

// The commands without a body. Those that end in = take a number.
const (
	opGet      = "get"
	opStatus   = "status_json"
	opReset    = "reset"
	opView     = "view&pos="
	opMaxQueue = "maxqueue&num="
	opSyncTime = "synctime&num="
)

// ask queues a command for the next exchange.
func (l *link) ask(t target, op string) {
	l.begin(t, op)
	l.endHead(0)
}

func (l *link) askNumber(t target, op string, n int) {
	l.begin(t, op)
	l.out = strconv.AppendInt(l.out, int64(n), 10)
	l.endHead(0)
}

// askPut queues a put of data, which holds no NUL. The server URL-decodes it.
func (l *link) askPut(t target, data []byte) {
	if len(data) == 0 {
		l.ask(t, "put&data=")
		return
	}
	l.begin(t, "put")
	l.endHead(escapedSize(data))
	l.out = appendEscaped(l.out, data)
}

func escapedSize(data []byte) int {
	return len(data) + 2*(bytes.Count(data, []byte("%"))+bytes.Count(data, []byte("+")))
}

func appendEscaped(dst, data []byte) []byte {
	for {
		plain, rest, found := bytes.Cut(data, []byte("%"))
		for plus := bytes.IndexByte(plain, '+'); plus >= 0; plus = bytes.IndexByte(plain, '+') {
			dst, plain = append(append(dst, plain[:plus]...), "%2B"...), plain[plus+1:]
		}
		if dst = append(dst, plain...); !found {
			return dst
		}
		dst, data = append(dst, "%25"...), rest
	}
}

func (l *link) endHead(bodySize int) {
	l.header("Content-Length: ")
	l.out = append(strconv.AppendInt(l.out, int64(bodySize), 10), "\r\n\r\n"...)
}

// header ends the request line, and adds text after the Host header.
func (l *link) header(text string) {
	l.out = append(append(l.out, " HTTP/1.1\r\nHost: "...), l.cfg.Addr...)
	l.out = append(append(l.out, "\r\n"...), text...)
}

// askBell tells a queue's receivers to look at its side queues. They watch the
// bell's put position; the get keeps it from filling up.
func (l *link) askBell(bell target) {
	l.ask(bell, opGet)
	l.askPut(bell, []byte("1"))
}

func (l *link) readBell() error {
	if _, err := l.readGet(); err != nil {
		return err
	}
	_, err := l.readPut()
	return err
}

func (l *link) ring(ctx context.Context, bell target) error {
	l.askBell(bell)
	return l.exchange(ctx, l.readBell)
}

// readPut returns the slot that was written, or 0 if the queue is full.
func (l *link) readPut() (int, error) {
	r, err := l.read()
	switch {
	case err != nil:
		return 0, err
	case r.pos > 0 && r.is("HTTPSQS_PUT_OK"), r.pos == 0 && r.is("HTTPSQS_PUT_END"):
		return r.pos, nil
	}
	return 0, r.refusal()
}

// readGet returns a reply whose pos is 0 if the queue is empty. A message may
// read like any of the server's remarks, so only Pos tells them apart.
func (l *link) readGet() (reply, error) {
	r, err := l.read()
	if err == nil && r.pos == 0 && !r.is("HTTPSQS_GET_END") {
		err = r.refusal()
	}
	return r, err
}

func (l *link) readStatus() (Status, error) {
	r, err := l.read()
	if err != nil {
		return Status{}, err
	}
	return parseStatus(r)
}

func (l *link) status(ctx context.Context, t target) (st Status, err error) {
	l.ask(t, opStatus)
	err = l.exchange(ctx, func() (err error) {
		st, err = l.readStatus()
		return err
	})
	return st, err
}

// put stores the messages, and returns the slot of the last, or ErrFull.
func (l *link) put(ctx context.Context, t target, messages ...[]byte) (pos int, err error) {
	for _, data := range messages {
		l.askPut(t, data)
	}
	err = l.exchange(ctx, func() (err error) {
		for i := 0; i < len(messages) && err == nil; i++ {
			if pos, err = l.readPut(); err == nil && pos == 0 {
				err = ErrFull
			}
		}
		return err
	})
	return pos, err
}

// get sends n gets, and calls took with each message.
func (l *link) get(ctx context.Context, t target, n int, took func(reply)) error {
	for range n {
		l.ask(t, opGet)
	}
	return l.exchange(ctx, func() error {
		for range n {
			r, err := l.readGet()
			if err != nil {
				return err
			}
			if r.pos > 0 {
				took(r)
			}
		}
		return nil
	})
}

// expect sends the one queued command, which must be answered with ok.
func (l *link) expect(ctx context.Context, ok string) error {
	return l.exchange(ctx, func() error {
		r, err := l.read()
		if err == nil && !r.is(ok) {
			err = r.refusal()
		}
		return err
	})
}

// view returns the queue's status, and then what as many of the slots hold as
// fit in memory, at least one. If the first is too large it returns the status
// and ErrTooLarge.
//
// The status comes first because nothing else tells a viewed message from a
// complaint about the password.
func (l *link) view(ctx context.Context, t target, slots []int) (st Status, found [][]byte, err error) {
	l.ask(t, opStatus)
	for _, pos := range slots {
		l.askNumber(t, opView, pos)
	}
	err = l.exchange(ctx, func() (err error) {
		if st, err = l.readStatus(); err != nil {
			return err
		}
		found, err = l.readViews(slots, found)
		return err
	})
	return st, found, err
}

// readViews appends to found as view describes. It reads every reply unless the
// link fails.
func (l *link) readViews(slots []int, found [][]byte) (_ [][]byte, refused error) {
	total, wanted := 0, true
	for i, pos := range slots {
		r, err := l.read()
		if err != nil {
			return nil, err
		}
		if err := l.checkSize(r, pos); err != nil {
			if wanted = false; i == 0 {
				refused = err
			}
		}
		if wanted = wanted && total < 2*roundBytes; wanted {
			found = append(found, l.clone(r.body))
			total += r.size
		}
	}
	l.pace.observe(len(found), total)
	return found, refused
}

func (l *link) checkSize(r reply, pos int) error {
	if r.size > l.cfg.MaxMessageSize {
		return fmt.Errorf("slot %d: %w", pos, tooLarge(r.size, l.cfg.MaxMessageSize))
	}
	return nil
}

// ping makes a round trip that needs the password.
func (l *link) ping(ctx context.Context) error {
	_, err := l.status(ctx, l.cfg.target(reserved+"ping"))
	return err
}
