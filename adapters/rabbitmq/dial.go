package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
	"github.com/chanmq/chanmq/internal/socket"
)

type connector struct {
	cfg   settings
	nodes []node

	first atomic.Int64 // the node to try first: the last that worked
	setUp atomic.Bool  // Setup has succeeded before
}

func (c *connector) Info() adapters.Info {
	return adapters.Info{System: "rabbitmq", Server: c.nodes[0].address}
}

// Dial tries each node once. If none works, a refusal outranks an outage.
func (c *connector) Dial(ctx context.Context, notify func(adapters.Notice)) (adapters.Conn, error) {
	var failure error
	first := int(c.first.Load())
	for i := range c.nodes {
		at := (first + i) % len(c.nodes)
		conn, err := c.connect(ctx, c.nodes[at], notify)
		if err == nil {
			if err = c.setup(ctx, conn); err == nil {
				c.first.Store(int64(at))
				return conn, nil
			}
			_ = conn.Close(ctx)
		}
		if !adapters.Permanent(failure) {
			failure = fmt.Errorf("RabbitMQ at %s: %w", c.nodes[at].address, err)
		}
		if ctx.Err() != nil {
			c.first.Store(int64(at + 1)) // a silent node must not use up every dial
			break
		}
	}
	return nil, failure
}

func (c *connector) connect(ctx context.Context, n node, notify func(adapters.Notice)) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.DialTimeout)
	defer cancel()
	sock, err := c.openSocket(ctx, n)
	if err != nil {
		return nil, err
	}
	link := wire.New(sock)
	keep := context.AfterFunc(ctx, func() { _ = link.Close() })
	client, err := amqp.Open(link, c.clientConfig(n))
	if inTime := keep(); err != nil || !inTime {
		_ = link.Close()
		_ = client.Close() // ends its goroutines
		if !inTime {
			return nil, fmt.Errorf("no answer to the AMQP handshake: %w", ctx.Err())
		}
		return nil, classifyLogin(err, link.Err())
	}
	link.SetSilence(client.Config.Heartbeat*3/2 + time.Second)
	return newConn(&c.cfg, link, client, notify), nil
}

func (c *connector) openSocket(ctx context.Context, n node) (net.Conn, error) {
	sock, err := c.cfg.Dial(ctx, "tcp", n.address)
	if err != nil || c.cfg.TLS == nil {
		return sock, err
	}
	settings := c.cfg.TLS.Clone()
	settings.ServerName = cmp.Or(settings.ServerName, n.host)
	secure := tls.Client(sock, settings)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = sock.Close()
		return nil, socket.ClassifyTLS(err)
	}
	return secure, nil
}

func (c *connector) clientConfig(n node) amqp.Config {
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(cmp.Or(c.cfg.ConnectionName, "chanmq"))
	auth := explicitAuth{&amqp.PlainAuth{Username: n.user, Password: n.password}, properties}
	if c.cfg.ExternalAuth {
		auth.Authentication = &amqp.ExternalAuth{}
	}
	return amqp.Config{
		SASL:       []amqp.Authentication{auth},
		Vhost:      n.vhost,
		Heartbeat:  c.cfg.Heartbeat,
		FrameSize:  128 << 10,
		Properties: properties,
		Locale:     "en_US",
	}
}

// explicitAuth asks the broker to say so when it refuses a login. Otherwise it
// hangs up after three seconds, which looks the same as an outage. The library
// overwrites the capabilities just before it calls Response, so this is the one
// moment at which one can be added.
type explicitAuth struct {
	amqp.Authentication
	properties amqp.Table
}

func (a explicitAuth) Response() string {
	if capabilities, ok := a.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return a.Authentication.Response()
}

// setup runs Config.Setup. One that has never worked is a mistake to report at
// once; one that has may just be waiting for a node to come back.
func (c *connector) setup(ctx context.Context, conn *conn) error {
	if c.cfg.Setup == nil {
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = conn.link.Close() })()
	ch, lane, err := conn.link.Channel(conn.client, wire.Handlers{})
	if err != nil {
		return err
	}
	err = c.cfg.Setup(ch)
	_ = ch.Close()
	if ended := lane.Err(); refusal(ended) != 0 && errors.Is(err, amqp.ErrClosed) {
		err = ended
	}
	switch err = classify(cmp.Or(ctx.Err(), err)); {
	case err == nil:
		c.setUp.Store(true)
		return nil
	case adapters.Permanent(err), c.setUp.Load(), ctx.Err() != nil, conn.client.IsClosed():
		return fmt.Errorf("in Config.Setup: %w", err)
	}
	return fmt.Errorf("%w: in Config.Setup: %w", adapters.ErrInvalidConfig, err)
}
