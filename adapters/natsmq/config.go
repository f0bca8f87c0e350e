package natsmq

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/brokerurl"
)

// Config describes a NATS server or cluster. The zero value is core NATS on
// localhost. Where a field has a URL parameter, its comment ends with the name.
type Config struct {
	// Servers are host:port pairs, or nats://, tls://, ws:// or wss:// URLs.
	// Cluster members that a server announces are tried after these.
	Servers []string

	// JetStream stores queues and topics in streams, as jetstream:// does.
	JetStream bool

	// User and Password, or Token, are for servers whose URL has neither.
	User, Password, Token string

	// NKeyFile holds an NKey seed. (nkey)
	NKeyFile string

	// CredentialsFile holds a user's JWT and seed. Like every file named here,
	// it is read again for each connection. (creds)
	CredentialsFile string

	// TLS, if set, makes TLS a requirement. Without it TLS is used, with the
	// system's roots, when the server demands it. (tls=true, tls_ca, tls_cert, tls_key)
	TLS *tls.Config

	// Options go to nats.go after the fields here, and win over them. A dialler
	// from nats.SetCustomDialer is given a context if it has DialContext.
	// Options about reconnecting have no effect, since chanmq does that.
	Options []nats.Option

	// Heartbeat is the time between pings. A link that stays silent for three
	// is given up. The default is 5 s. (heartbeat)
	Heartbeat time.Duration

	// Timeout bounds connecting to one server, and each wait for an answer from
	// JetStream. The default is 5 s. (timeout)
	Timeout time.Duration

	// BufferMessages and BufferBytes bound what one core subscription keeps for
	// a slow reader; the excess is dropped and reported. The defaults are
	// 500,000 and 64 MiB. (buffer_messages, buffer_bytes)
	BufferMessages, BufferBytes int

	// Domain is the JetStream domain, for reaching it through a leaf node. (domain)
	Domain string

	// Streams shapes the streams that chanmq creates. It changes none that exist.
	Streams Streams

	// AckWait is the lease of the consumers that chanmq creates: how long a dead
	// worker's messages wait for another. The default is 20 s. (ack_wait)
	AckWait time.Duration

	// SubscriberExpiry is how long JetStream keeps the place of a receiver with
	// no group that has lost its link. The default is 2 min. (subscriber_expiry)
	SubscriberExpiry time.Duration

	// Existing names the stream and consumer of addresses for which looking
	// them up by subject and group is not enough, or not permitted.
	Existing []Existing
}

// Streams holds the settings of new streams. A stream at its limit makes
// senders wait, and discards nothing.
type Streams struct {
	// Replicas is how many servers keep each stream, from 1, the default, to 5.
	// Use 3 to survive the loss of a server. (replicas)
	Replicas int

	// MaxMessages and MaxBytes limit each stream; 0 is no limit. (max_messages, max_bytes)
	MaxMessages, MaxBytes int64

	// Memory keeps messages in memory, so that a restart loses them. (memory=true)
	Memory bool

	// Configure, if set, has the last word on all but a stream's name and subjects.
	Configure func(*jetstream.StreamConfig)
}

// Existing ties a queue or topic to a stream, which chanmq then never creates
// or changes.
type Existing struct {
	Name   string // of the queue or topic, as it is bound
	Stream string

	// Consumer, if set, is the durable pull consumer that the queue's receivers
	// read, or those of the topic's Group. It is never created.
	Consumer string
	Group    string
}

// Connector implements [adapters.Broker].
func (c Config) Connector() (adapters.Connector, error) {
	seeds, err := parseServers(c.Servers)
	if err == nil {
		err = c.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", adapters.ErrInvalidConfig, err)
	}
	c.Options, c.Existing = slices.Clone(c.Options), slices.Clone(c.Existing)
	c.Heartbeat = cmp.Or(c.Heartbeat, 5*time.Second)
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	c.BufferMessages = cmp.Or(c.BufferMessages, 500_000)
	c.BufferBytes = cmp.Or(c.BufferBytes, 64<<20)
	c.AckWait = cmp.Or(c.AckWait, 20*time.Second)
	c.SubscriberExpiry = cmp.Or(c.SubscriberExpiry, 2*time.Minute)
	return &connector{Config: c, members: members{seeds: seeds}, declaring: make(chan struct{}, 1)}, nil
}

// String names the servers, and shows no secret.
func (c Config) String() string {
	servers, _ := parseServers(c.Servers) // a malformed URL is best not shown
	hosts := make([]string, len(servers))
	for i, u := range servers {
		hosts[i] = u.Host
	}
	if c.JetStream {
		return "JetStream at " + strings.Join(hosts, ",")
	}
	return "NATS at " + strings.Join(hosts, ",")
}

// GoString keeps secrets out of %#v.
func (c Config) GoString() string { return c.String() }

// LogValue keeps secrets out of slog's JSON.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

func (c *Config) validate() error {
	const shortest = 10 * time.Millisecond
	tooShort := func(d time.Duration) bool { return d != 0 && d < shortest }
	switch s := c.Streams; {
	case slices.ContainsFunc([]time.Duration{c.Heartbeat, c.Timeout, c.AckWait, c.SubscriberExpiry}, tooShort):
		return fmt.Errorf("each of Heartbeat, Timeout, AckWait and SubscriberExpiry must be 0 or at least %v", shortest)
	case c.BufferMessages < 0 || c.BufferBytes < 0 || s.MaxMessages < 0 || s.MaxBytes < 0:
		return errors.New("a limit on messages or bytes is negative; 0 asks for the default")
	case s.Replicas < 0 || s.Replicas > 5:
		return fmt.Errorf("a stream has 1 to 5 replicas, not %d", s.Replicas)
	case c.NKeyFile != "" && c.CredentialsFile != "":
		return errors.New("give an NKey file or a credentials file, not both")
	case c.Password != "" && c.User == "":
		return errors.New("a Password needs a User; use Token for a secret alone")
	case c.Domain != "" && !validAsset(c.Domain):
		return fmt.Errorf("domain %q %s", c.Domain, assetRule)
	case !c.JetStream && c.setsJetStream():
		return errors.New("stream and consumer settings need JetStream; use jetstream:// or set Config.JetStream")
	}
	for _, e := range c.Existing {
		switch {
		case e.Name == "":
			return errors.New("an entry of Existing has no Name")
		case !validAsset(e.Stream):
			return fmt.Errorf("the existing stream of %q, %q, %s", e.Name, e.Stream, assetRule)
		case e.Consumer != "" && !validAsset(e.Consumer):
			return fmt.Errorf("the existing consumer of %q, %q, %s", e.Name, e.Consumer, assetRule)
		}
	}
	return nil
}

func (c *Config) setsJetStream() bool {
	s := c.Streams
	return s.Replicas != 0 || s.MaxMessages != 0 || s.MaxBytes != 0 || s.Memory || s.Configure != nil ||
		c.Domain != "" || c.AckWait != 0 || c.SubscriberExpiry != 0 || len(c.Existing) > 0
}

// existing returns the stream and consumer that the user tied to a, if any.
func (c *Config) existing(a adapters.Address) (stream, consumer string) {
	for _, e := range c.Existing {
		if e.Name != a.Name {
			continue
		}
		if e.Group == a.Group && a.Subscriber == "" && e.Consumer != "" {
			return e.Stream, e.Consumer
		}
		stream = e.Stream
	}
	return stream, ""
}

func parseServers(servers []string) ([]*url.URL, error) {
	if len(servers) == 0 {
		servers = []string{"localhost"}
	}
	var all []*url.URL
	for _, server := range servers {
		if !strings.Contains(server, "://") {
			server = "nats://" + strings.TrimSpace(server)
		}
		urls, err := brokerurl.Parse(server)
		if err != nil {
			return nil, err
		}
		for _, u := range urls {
			port, ok := map[string]string{"nats": "4222", "tls": "4222", "ws": "80", "wss": "443"}[u.Scheme]
			if !ok || u.RawQuery != "" {
				return nil, errors.New("each of Servers is host:port, or a nats, tls, ws or wss URL with no query")
			}
			u.Host = net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), port))
			all = append(all, u)
		}
	}
	return all, nil
}
