package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/brokerurl"
)

// Config says how to reach RabbitMQ and what to declare there. Only URL is
// required. A field that is set overrides the URL's query.
type Config struct {
	// URL is amqp://user:password@host:port/vhost, or amqps:// for TLS. List a
	// cluster's nodes between commas, as hosts or as whole URLs.
	URL string

	// TLS is for amqps URLs. By default the broker's certificate is verified
	// against the system's roots.
	TLS *tls.Config

	// ExternalAuth logs in with the client certificate instead of a password.
	ExternalAuth bool

	// Dial opens the socket, beneath any TLS. The default is a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// DialTimeout bounds connecting and logging in to one node. The default is
	// 10 seconds.
	DialTimeout time.Duration

	// Heartbeat is the AMQP heartbeat, in whole seconds; the default is 10. A link
	// is given up after one and a half of them, and a second, of silence.
	Heartbeat time.Duration

	// ConnectionName labels the connections in the management UI.
	ConnectionName string

	// Setup runs on every new connection before anything else uses it, and so
	// again after each reconnect. It must be safe to repeat and to run
	// concurrently, and must not keep the channel.
	Setup func(*amqp.Channel) error

	// Exchange carries topics. The default is amq.topic.
	Exchange Exchange

	// Queue says how to create the queue of a Queue, group or Service that does
	// not exist. Queues named failure.* take only its type.
	Queue Queue

	// Queues replaces Queue for the queues with these names at the broker.
	Queues map[string]Queue

	// Prefetch, if set, gives each receiver one consumer with this fixed
	// prefetch, instead of a window that follows the reader's pace. It is best set
	// for an existing queue with a single active consumer.
	Prefetch int

	// MaxMessageSize is the broker's max_message_size. Larger bodies are refused
	// before they are sent. The default is 16 MiB.
	MaxMessageSize int

	// DeliveryLimit is the delivery limit of quorum queues that others created;
	// the default is RabbitMQ's, 20. A message that nears it is replaced by a
	// fresh copy, so that the broker does not drop it. A negative number leaves
	// such messages to the broker.
	DeliveryLimit int

	// ConsumerTimeout is the broker's consumer_timeout, which no message can be
	// held beyond. The default is 30 minutes.
	ConsumerTimeout time.Duration
}

// An Exchange is declared, durable, unless it exists.
type Exchange struct {
	Name string

	// Kind is "topic" by default, and must be given for an existing exchange of
	// another kind too. Only a topic exchange matches wildcards.
	Kind string

	Args     amqp.Table // for declaring it
	BindArgs amqp.Table // for binding each receiver's queue, as a headers exchange needs
}

// Queue holds the choices for creating a queue.
type Queue struct {
	// Quorum makes it a replicated quorum queue, with no delivery limit.
	Quorum bool

	// Transient makes it non-durable: it does not survive a broker's restart.
	Transient bool

	// Args are arguments such as x-max-priority, x-queue-mode or x-max-length.
	// With a length limit, x-overflow defaults to reject-publish, so that a full
	// queue makes senders wait instead of dropping its oldest message.
	Args amqp.Table
}

// settings are a checked Config, with its defaults and what follows from its URL.
type settings struct {
	Config
	vhost string
}

// Connector checks the configuration and reads any certificate files that the
// URL names. It implements [adapters.Broker].
func (c Config) Connector() (adapters.Connector, error) {
	nodes, err := c.readURL()
	if err == nil {
		c.setDefaults()
		err = c.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: RabbitMQ: %w", adapters.ErrInvalidConfig, err)
	}
	return &connector{cfg: settings{c, nodes[0].vhost}, nodes: nodes}, nil
}

// String names the servers and leaves out the password.
func (c Config) String() string {
	urls, _ := brokerurl.Parse(c.URL) // a malformed URL is best not shown
	hosts := make([]string, len(urls))
	for i, u := range urls {
		hosts[i] = u.Host
	}
	return "RabbitMQ at " + strings.Join(hosts, ",")
}

// GoString is [Config.String], so that %#v leaves out the password too.
func (c Config) GoString() string { return c.String() }

func (c *Config) setDefaults() {
	c.DialTimeout = cmp.Or(c.DialTimeout, 10*time.Second)
	c.Heartbeat = cmp.Or(c.Heartbeat, 10*time.Second)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 16<<20)
	c.DeliveryLimit = cmp.Or(c.DeliveryLimit, 20)
	c.ConsumerTimeout = cmp.Or(c.ConsumerTimeout, 30*time.Minute)
	c.Exchange.Kind = cmp.Or(c.Exchange.Kind, builtInKinds[c.Exchange.Name], amqp.ExchangeTopic)
	if c.Exchange.Kind == amqp.ExchangeTopic {
		c.Exchange.Name = cmp.Or(c.Exchange.Name, defaultExchange)
	}
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
}

var builtInKinds = map[string]string{
	"amq.direct": amqp.ExchangeDirect, "amq.fanout": amqp.ExchangeFanout,
	"amq.headers": amqp.ExchangeHeaders, "amq.match": amqp.ExchangeHeaders,
}

func (c *Config) check() error {
	switch {
	case c.Heartbeat < time.Second || c.Heartbeat > math.MaxUint16*time.Second:
		return errors.New("the heartbeat must be between 1 and 65535 seconds")
	case c.Prefetch < 0 || c.Prefetch > maxPrefetch:
		return fmt.Errorf("the prefetch must be between 1 and %d, or 0 to follow the reader", maxPrefetch)
	case c.DialTimeout < 0 || c.ConsumerTimeout < 0 || c.MaxMessageSize < 0:
		return errors.New("DialTimeout, ConsumerTimeout and MaxMessageSize cannot be negative")
	}
	if err := checkText(c.Exchange.Name); err != nil {
		return fmt.Errorf("the exchange's name: %w", err)
	}
	if err := checkText(c.Exchange.Kind); err != nil {
		return fmt.Errorf("the exchange's kind: %w", err)
	}
	if err := cmp.Or(checkArgs(c.Exchange.Args), checkArgs(c.Exchange.BindArgs)); err != nil {
		return fmt.Errorf("the exchange's arguments: %w", err)
	}
	for name, q := range c.Queues {
		if err := q.check(); err != nil {
			return fmt.Errorf("in Queues[%q]: %w", name, err)
		}
	}
	return c.Queue.check()
}

// checkArgs refuses what would make the client library drop the connection.
func checkArgs(args amqp.Table) error {
	for key := range args {
		if err := checkText(key); err != nil {
			return fmt.Errorf("a key: %w", err)
		}
	}
	return args.Validate()
}

func (q Queue) check() error {
	if err := checkArgs(q.Args); err != nil {
		return fmt.Errorf("the queue's arguments: %w", err)
	}
	switch kind := q.Args[amqp.QueueTypeArg]; {
	case kind == amqp.QueueTypeStream:
		return errors.New("streams are not supported; use a classic or a quorum queue")
	case q.Quorum && kind != nil && kind != amqp.QueueTypeQuorum:
		return fmt.Errorf("the queue is Quorum, but its x-queue-type is %v", kind)
	case q.Transient && q.quorum():
		return errors.New("a quorum queue cannot be Transient")
	}
	return nil
}

func (q Queue) quorum() bool { return q.Quorum || q.Args[amqp.QueueTypeArg] == amqp.QueueTypeQuorum }

// arguments returns Args over the defaults that keep a queue from dropping
// messages.
func (q Queue) arguments() amqp.Table {
	args := amqp.Table{}
	if q.quorum() {
		args[amqp.QueueTypeArg] = amqp.QueueTypeQuorum
		args["x-delivery-limit"] = math.MaxInt32 // RabbitMQ 3 takes -1 as a limit
	}
	if q.Args[amqp.QueueMaxLenArg] != nil || q.Args[amqp.QueueMaxLenBytesArg] != nil {
		args[amqp.QueueOverflowArg] = amqp.QueueOverflowRejectPublish
	}
	maps.Copy(args, q.Args)
	return args
}

// queue returns the choices for the named queue.
func (c *Config) queue(name string) Queue {
	if q, ok := c.Queues[name]; ok {
		return q
	}
	if strings.HasPrefix(name, "failure.") {
		return Queue{Quorum: c.Queue.quorum()} // no limit or expiry may cost a failure
	}
	return c.Queue
}
