package bind

import (
	"errors"
	"fmt"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// An Unsent is a value that the broker did not confirm, and why. If the cause is
// [chanmq.ErrClosed], the broker may have it all the same.
type Unsent[T any] struct {
	Value T
	Err   error
}

func unsent[T any](values []engine.Returned[T]) []Unsent[T] {
	var out []Unsent[T]
	for _, v := range values {
		out = append(out, Unsent[T](v))
	}
	return out
}

// A SendError hands back values from a sender's channel that could not be sent,
// and any others that a shutdown cut off. Every Flush, Drain and Close returns it
// until [Sender.TakeUnsent] takes them.
type SendError[T any] struct {
	Unsent []Unsent[T]
	place  adapters.Address
}

// Error gives the count and the first cause, and never a value.
func (e *SendError[T]) Error() string {
	text := fmt.Sprintf("chanmq: send to %s: %d unsent", e.place, len(e.Unsent))
	if len(e.Unsent) > 0 {
		text += fmt.Sprintf(", the first because: %v", e.Unsent[0].Err)
	}
	return text
}

// Unwrap returns the causes.
func (e *SendError[T]) Unwrap() []error {
	causes := make([]error, len(e.Unsent))
	for i, u := range e.Unsent {
		causes[i] = u.Err
	}
	return causes
}

// Permanent marks a handler's error as one that no retry can cure, so that the
// message goes straight to the failure queue. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// A RemoteError is a failure that a responder reported. A responder chooses the
// code by failing a request with one.
type RemoteError struct {
	Code    string
	Message string
}

// The codes that chanmq itself gives a [RemoteError].
const (
	CodeFailed     = engine.CodeFailed     // "500": the responder's error had no code
	CodePanic      = engine.CodePanic      // "panic": its handler panicked
	CodeBadRequest = engine.CodeBadRequest // "bad-request": it could not decode the request; matches chanmq.ErrDecode
	CodeBadReply   = engine.CodeBadReply   // "bad-reply": it could not encode its reply; matches chanmq.ErrEncode
	CodeTooLarge   = engine.CodeTooLarge   // "too-large": its reply was too large; matches chanmq.ErrTooLarge
)

// Error gives the code and the message.
func (e *RemoteError) Error() string { return fmt.Sprintf("remote error %s: %s", e.Code, e.Message) }

// Unwrap returns the error of package chanmq that the code stands for, or nil.
func (e *RemoteError) Unwrap() error {
	switch e.Code {
	case CodeBadRequest:
		return chanmq.ErrDecode
	case CodeBadReply:
		return chanmq.ErrEncode
	case CodeTooLarge:
		return chanmq.ErrTooLarge
	default:
		return nil
	}
}
