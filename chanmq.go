package chanmq

import (
	"context"
	"fmt"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// A Conn is a broker, and everything bound to it. It is safe for concurrent use,
// outlives outages, and usually lasts as long as the program. It keeps one
// connection for sending and, from the first receiver on, one for receiving.
type Conn engine.Conn

// Open connects to the broker at a URL, or to any of several between commas.
// Importing an adapter registers its schemes:
//
//	mem              github.com/chanmq/chanmq/adapters/memmq
//	nats, jetstream  github.com/chanmq/chanmq/adapters/natsmq
//	nsq, nsqlookupd  github.com/chanmq/chanmq/adapters/nsqmq
//	amqp, amqps      github.com/chanmq/chanmq/adapters/rabbitmq
//	httpsqs          github.com/chanmq/chanmq/adapters/httpsqs
//
// Open fails if the broker cannot be reached, unless given [WithDialRetry]. The
// context bounds this call only.
func Open(ctx context.Context, url string, opts ...Option) (*Conn, error) {
	broker, err := adapters.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("chanmq: open: %w", err)
	}
	return OpenBroker(ctx, broker, opts...)
}

// OpenBroker is like [Open], for an adapter's typed Config.
func OpenBroker(ctx context.Context, b adapters.Broker, opts ...Option) (*Conn, error) {
	cfg, err := configure(opts)
	if err == nil && b == nil {
		err = fmt.Errorf("%w: the broker is nil", ErrInvalidConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("chanmq: open: %w", err)
	}
	c, err := engine.Open(ctx, b, cfg)
	return (*Conn)(c), err
}

// Ping makes a round trip to the broker. It does not wait out an outage, so it
// suits a health check.
func (c *Conn) Ping(ctx context.Context) error { return (*engine.Conn)(c).Ping(ctx) }

// Flush waits until the broker has confirmed or refused everything sent so far.
// Its error holds a *bind.SendError for each sender that has unsent values.
func (c *Conn) Flush(ctx context.Context) error { return (*engine.Conn)(c).Flush(ctx) }

// Drain shuts down without losing work. It stops intake, hands prefetched
// messages back, waits for held messages to be settled, then for replies, sends
// and acks, and closes.
//
// When ctx ends, Drain closes the sockets by force, and its error says what was
// unsent or unsettled. If ctx had ended before the call, Drain is [Conn.Close].
// Either way no goroutine or socket remains when it returns.
func (c *Conn) Drain(ctx context.Context) error { return Drain(ctx, c) }

// Close is [Conn.Drain] without waiting for held messages or replies, and takes
// ten seconds at most. Stored messages that are held go back to the broker. It
// is safe to call again, and after Drain.
func (c *Conn) Close() error { return (*engine.Conn)(c).Close() }

// Drain drains several connections together: all intake stops before any sender
// does, so a message from one broker can still be passed on to another.
func Drain(ctx context.Context, conns ...*Conn) error {
	var all []*engine.Conn
	for _, c := range conns {
		if c != nil {
			all = append(all, (*engine.Conn)(c))
		}
	}
	return engine.Drain(ctx, all...)
}
