package httpsqs

import (
	"errors"
	"fmt"

	"github.com/chanmq/chanmq/adapters"
)

// Errors to match with [errors.Is]. A [Client] also returns chanmq.ErrInvalidName,
// ErrTooLarge, ErrRefused, and ErrInvalidConfig for a number that is out of range.
var (
	// ErrFull says that the queue holds as many unread messages as it can.
	ErrFull = adapters.ErrFull

	// ErrEmpty says that the queue has no unread message.
	ErrEmpty = errors.New("queue is empty")

	// ErrBadPassword says that the password is wrong or missing. It also matches
	// chanmq.ErrDenied.
	ErrBadPassword = fmt.Errorf("%w: the HTTPSQS password is wrong or missing", adapters.ErrDenied)
)

// errProtocol never comes with what the peer said, which could echo the password.
var errProtocol = errors.New("the peer does not answer as HTTPSQS 1.7 does")

func tooLarge(size, limit int) error {
	return fmt.Errorf("%w: it takes %d bytes and the limit is %d; raise Config.MaxMessageSize", adapters.ErrTooLarge, size, limit)
}
