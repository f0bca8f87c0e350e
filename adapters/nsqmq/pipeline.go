package nsqmq

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/internal/wakeup"
)

// noMessage is an ID that nsqd never gives out. Touching it draws a harmless
// refusal, which serves as an answer where no other command is permitted.
var noMessage = nsq.MessageID(bytes.Repeat([]byte{'0'}, nsq.MsgIDLength))

// A pipeline is a link whose commands are sent ahead of their answers. One
// goroutine at a time may send, and one may wait.
type pipeline struct {
	*link
	sent       uint64
	answered   atomic.Uint64
	unfinished atomic.Uint64 // how many FINs were refused
	progress   wakeup.Signal

	done chan struct{}
	err  error // set before done is closed
}

func newPipeline(l *link) *pipeline {
	return &pipeline{link: l, progress: wakeup.NewSignal(), done: make(chan struct{})}
}

// read runs until the link ends. On a subscribed link, deliver gets each message.
func (p *pipeline) read(deliver func(delivery)) {
	defer close(p.done)
	var f frame
	for {
		if p.err = p.next(&f); p.err != nil {
			p.close(p.err)
			return
		}
		switch {
		case f.kind == nsq.FrameTypeMessage:
			if deliver != nil {
				deliver(f.delivery)
			}
		case f.is("OK"), f.kind == nsq.FrameTypeError && bytes.Contains(f.text, noMessage[:]):
			p.answered.Add(1)
			p.progress.Raise()
		case f.kind == nsq.FrameTypeError && refusal(f.text).code() == "E_FIN_FAILED":
			p.unfinished.Add(1)
		}
	}
}

// send writes commands that draw the given number of answers, and returns the
// mark to wait for.
func (p *pipeline) send(ctx context.Context, commands []byte, answers uint64) uint64 {
	if len(commands) > smallBuffer { // less fits in the socket's buffer, and watching ctx allocates
		defer p.bound(ctx)()
	}
	p.write(commands)
	p.sent += answers
	return p.sent
}

// wait returns nil once every command up to mark is answered.
func (p *pipeline) wait(ctx context.Context, mark uint64) error {
	for p.answered.Load() < mark {
		select {
		case <-p.progress:
		case <-p.done:
			if p.answered.Load() < mark {
				return p.err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// roundTrip sends commands that draw one answer, and waits for it.
func (p *pipeline) roundTrip(ctx context.Context, commands []byte) error {
	return p.wait(ctx, p.send(ctx, commands, 1))
}

// cut closes the link at once and waits for read to return.
func (p *pipeline) cut() {
	p.close(errClosed)
	<-p.done
}

// end sends the last commands and returns nil once nsqd has run them.
func (p *pipeline) end(ctx context.Context, commands []byte) error {
	defer p.bound(ctx)()
	p.write(commands)
	p.closeWrite()
	<-p.done
	if p.endedCleanly(p.err) {
		return nil
	}
	return p.err
}
