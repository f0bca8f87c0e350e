package rabbitmq

import (
	"cmp"
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
)

// A channel is an AMQP channel whose calls take a context.
type channel struct {
	conn     *conn
	handlers wire.Handlers
	control  *amqp.Channel
	lane     *wire.Lane

	// turn is held for each call, even an abandoned one, since the library would
	// mix up the replies of two.
	turn chan struct{}
}

// openChannel opens a channel and runs prepare on it.
func (c *conn) openChannel(ctx context.Context, h wire.Handlers, prepare func(*channel) error) (*channel, error) {
	ch := &channel{conn: c, handlers: h, turn: make(chan struct{}, 1)}
	err := ch.call(ctx, func() error {
		if err := ch.revive(); err != nil {
			return err
		}
		return prepare(ch)
	})
	if err != nil {
		_ = ch.close(ctx)
		return nil, err
	}
	return ch, nil
}

// withChannel runs f on a spare channel.
func (c *conn) withChannel(ctx context.Context, f func(*channel) error) error {
	ch, err := c.openChannel(ctx, wire.Handlers{}, f)
	if err != nil {
		return err
	}
	return ch.close(ctx)
}

// revive opens the AMQP channel, or another in place of one that a refusal
// closed. It is only for use until openChannel returns.
func (ch *channel) revive() error {
	control, lane, err := ch.conn.link.Channel(ch.conn.client, ch.handlers)
	if err == nil {
		ch.control, ch.lane = control, lane
	}
	return err
}

// call runs f, which uses the library, and classifies its error.
func (ch *channel) call(ctx context.Context, f func() error) error {
	select {
	case ch.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	return ch.await(ctx, f)
}

// await runs f, which inherits the turn or takes it, and stops waiting when ctx
// ends.
func (ch *channel) await(ctx context.Context, f func() error) error {
	result := make(chan error, 1)
	ch.conn.spawn(func() {
		err := f()
		if err == amqp.ErrClosed && ch.lane != nil { //nolint:errorlint // the library returns it bare
			err = cmp.Or(ch.lane.Err(), err)
		}
		<-ch.turn
		result <- classify(err)
	})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close returns once the broker has read all that was sent on the channel. If
// ctx ends first, the closing goes on in the background.
func (ch *channel) close(ctx context.Context) error {
	return ch.await(ctx, func() error {
		ch.turn <- struct{}{}
		if ch.control == nil {
			return nil
		}
		return cmp.Or(ch.lane.Err(), ch.control.Close())
	})
}

// err is why the channel ended.
func (ch *channel) err() error { return classify(ch.lane.Err()) }
