package chanmq

import (
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// Errors to match with [errors.Is]. A feature that the broker lacks is
// [errors.ErrUnsupported].
var (
	// ErrClosed says that the connection or binding was closed or drained.
	ErrClosed = engine.ErrClosed

	// ErrInvalidConfig says that a URL, a Config, an option or a combination of
	// them makes no sense.
	ErrInvalidConfig = adapters.ErrInvalidConfig

	// ErrInvalidName says that a name, one derived from it, or a header's key
	// cannot be used.
	ErrInvalidName = adapters.ErrInvalidName

	// ErrDenied says that a password, a certificate or a permission was refused.
	ErrDenied = adapters.ErrDenied

	// ErrRefused says that the broker will never do what was asked, for a
	// reason that has no error of its own.
	ErrRefused = adapters.ErrRefused

	// ErrTooLarge says that a message is over the broker's limit.
	ErrTooLarge = adapters.ErrTooLarge

	// ErrEncode says that a codec could not encode a value.
	ErrEncode = engine.ErrEncode

	// ErrDecode says that a codec could not decode a body.
	ErrDecode = engine.ErrDecode

	// ErrHeldTooLong is the cause of a retry, and of the end of a message's
	// context, when the message was not settled within bind.WithMaxHold.
	ErrHeldTooLong = engine.ErrHeldTooLong

	// ErrGone says that a failure has already been replayed or discarded.
	ErrGone = adapters.ErrGone

	// ErrNoResponders says that the broker had nobody to give a request to.
	ErrNoResponders = adapters.ErrNoResponders

	// ErrReplyLost says that an outage came between a request and its reply.
	// The request may have been served.
	ErrReplyLost = engine.ErrReplyLost

	// ErrTimeout says that no reply came in time. It matches
	// [context.DeadlineExceeded] too.
	ErrTimeout = engine.ErrTimeout
)
