package engine

import (
	"context"
	"errors"
)

// The engine's errors. Package chanmq repeats and documents them.
var (
	ErrClosed      = errors.New("closed")
	ErrReplyLost   = errors.New("the reply path was lost")
	ErrEncode      = errors.New("cannot encode")
	ErrDecode      = errors.New("cannot decode")
	ErrHeldTooLong = errors.New("held too long without being settled")

	ErrTimeout error = timeoutError{}
)

type timeoutError struct{}

func (timeoutError) Error() string { return "no reply in time" }
func (timeoutError) Timeout() bool { return true }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// join is errors.Join, except that a lone error is returned as it is.
func join(errs ...error) error {
	var only error
	for _, err := range errs {
		if err != nil && only != nil {
			return errors.Join(errs...)
		}
		if err != nil {
			only = err
		}
	}
	return only
}
