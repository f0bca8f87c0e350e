package engine

import (
	"errors"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

// The codes of the failures that a responder reports by itself. Package bind
// documents them.
const (
	CodeFailed     = "500"
	CodePanic      = "panic"
	CodeBadRequest = "bad-request"
	CodeBadReply   = "bad-reply"
	CodeTooLarge   = "too-large"
)

var errUnanswered = errors.New("the caller stopped waiting before the reply was sent")

func failureReply(code, text string) *adapters.Message {
	return &adapters.Message{Header: map[string]string{
		adapters.HeaderErrorCode: record.Clip(code), adapters.HeaderError: record.Clip(text),
	}}
}

// reply answers a claimed request, if its caller wants an answer.
func (in *Inbox[M]) reply(d *Delivery, m *adapters.Message) {
	if expired := d.request.expired(); expired || d.request.replyTo == "" {
		if in.conclude(d, adapters.Ack, 0) && expired {
			in.emit(Event{Kind: Dropped, Name: d.Name, ID: d.ID, Count: 1, Err: errUnanswered})
		}
		return
	}
	m.Name, m.CorrelationID = d.request.replyTo, d.request.correlationID
	in.send(adapters.Address{Kind: adapters.Inbox}, m, &consequence[M]{in: in, d: d})
}

// replyRefused tells the caller why there is no reply, unless that was refused too.
func (in *Inbox[M]) replyRefused(d *Delivery, m *adapters.Message, err error) {
	d.Unsent(err)
	if m.Header == nil && errors.Is(err, adapters.ErrTooLarge) {
		in.reply(d, failureReply(CodeTooLarge, "reply: "+err.Error()))
	} else {
		in.conclude(d, adapters.Ack, 0)
	}
}
