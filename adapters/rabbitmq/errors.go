package rabbitmq

import (
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
	"github.com/chanmq/chanmq/internal/socket"
)

// refusal returns the code with which the broker closed one channel, or 0. An
// error that closes the connection reaches every channel, so it says nothing
// about any one of them.
func refusal(err error) int {
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Server && e.Recover {
		return e.Code
	}
	return 0
}

// classify makes a channel's error permanent if trying again cannot help. A 404
// can heal: by declaring again, or when a queue's node comes back.
func classify(err error) error {
	if err == nil || adapters.Permanent(err) {
		return err
	}
	switch code := refusal(err); {
	case code == amqp.AccessRefused && !strings.Contains(err.Error(), "in exclusive use"):
		return fmt.Errorf("%w: %w", adapters.ErrDenied, err)
	case code == amqp.PreconditionFailed && strings.Contains(err.Error(), "PRECONDITION_FAILED - message size"):
		return fmt.Errorf("%w: %w; set rabbitmq.Config.MaxMessageSize to the broker's limit", adapters.ErrTooLarge, err)
	case code == amqp.PreconditionFailed && strings.Contains(err.Error(), "timed out"):
		return err // the consumer timeout, after which a new channel works
	case code == amqp.PreconditionFailed, code == amqp.ResourceLocked, code == amqp.AccessRefused:
		return fmt.Errorf("%w: %w", adapters.ErrRefused, err)
	case errors.Is(err, amqp.ErrChannelMax):
		return fmt.Errorf("%w: the connection has no channel left; raise chanmq.WithConnections or the broker's channel_max", adapters.ErrRefused)
	}
	return err
}

// classifyLogin explains a failed handshake. It goes by how the link ended,
// because the library takes any link lost while logging in for a refusal.
func classifyLogin(err, ended error) error {
	if errors.Is(err, amqp.ErrSASL) {
		return fmt.Errorf("%w: the broker does not offer this way of logging in; check its auth_mechanisms", adapters.ErrDenied)
	}
	if errors.Is(ended, wire.ErrProtocol) {
		return fmt.Errorf("%w: the server does not speak plain AMQP 0-9-1 on this port; for TLS use amqps://", adapters.ErrInvalidConfig)
	}
	if e, ok := errors.AsType[*amqp.Error](ended); ok {
		overLimit := strings.Contains(e.Reason, "connection limit")
		if e.Code == amqp.AccessRefused || e.Code == amqp.NotAllowed && !overLimit {
			return fmt.Errorf("%w: check the user, password and virtual host: %w", adapters.ErrDenied, e)
		}
	}
	return socket.ClassifyTLS(ended)
}

// isMissing reports whether err says that a queue does not exist. The code alone
// is also that of a queue whose node is down.
func isMissing(err error) bool {
	return refusal(err) == amqp.NotFound && strings.Contains(err.Error(), "NOT_FOUND - no queue")
}
