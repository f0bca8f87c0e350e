package adapters

import (
	"errors"
	"slices"
)

// Permanent errors: trying again cannot help. An adapter wraps one of these, or
// errors.ErrUnsupported, and keeps passwords and bodies out of the text.
var (
	ErrInvalidConfig = errors.New("invalid configuration")
	ErrInvalidName   = errors.New("invalid name")
	ErrTooLarge      = errors.New("message too large")
	ErrDenied        = errors.New("access denied")
	ErrRefused       = errors.New("refused by the broker")
	ErrNoResponders  = errors.New("no responders")
	ErrGone          = errors.New("message is no longer there")
)

// ErrFull refuses a message for now. It is back-pressure, and not permanent.
var ErrFull = errors.New("queue is full")

var permanent = []error{
	ErrInvalidConfig, ErrInvalidName, ErrTooLarge, ErrDenied, ErrRefused, ErrNoResponders, ErrGone,
	errors.ErrUnsupported,
}

// Permanent reports whether err wraps one of the permanent errors.
func Permanent(err error) bool {
	return err != nil && slices.ContainsFunc(permanent, func(p error) bool { return errors.Is(err, p) })
}
