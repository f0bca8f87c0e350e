package nsqmq

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// Config describes an NSQ deployment, for chanmq.OpenBroker. The zero value
// reaches one nsqd at localhost:4150.
type Config struct {
	// NSQDs are TCP addresses; the default port is 4150. Senders use the first
	// that is up, and stay with it until it fails.
	NSQDs []string

	// Lookupds are the HTTP addresses of nsqlookupds; the default port is 4161.
	// The nsqds that they know are used as well, after those in NSQDs.
	Lookupds []string

	// LookupInterval is how often they are asked. The default is 5 s.
	// In a URL: lookup_interval.
	LookupInterval time.Duration

	// LookupTLS, if not nil, has them asked over HTTPS.
	// In a URL: lookup_tls=true, which shares the settings of TLS.
	LookupTLS *tls.Config

	// Channel is the channel that queues and services are read from. The default
	// is "chanmq". In a URL: channel.
	Channel string

	// TLS, if not nil, encrypts every link to an nsqd; one that offers no TLS is
	// refused. ServerName defaults to the host that is dialled. In a URL:
	// tls=true, or any of tls_ca, tls_cert, tls_key (PEM files) and tls_server_name.
	TLS *tls.Config

	// Secret is sent with AUTH to an nsqd that asks for one.
	// In a URL it is the password: nsq://:secret@host.
	Secret string

	// Compression applies to every link to an nsqd. In a URL: compression.
	Compression Compression

	// Heartbeat is how often nsqd shows that a link is alive, from 1 s. A link
	// that is silent for two and a half of these is given up. The default is 5 s.
	// In a URL: heartbeat.
	Heartbeat time.Duration

	// MsgTimeout is how soon nsqd takes back the messages of a receiver that
	// died, from 1 s. A live receiver keeps renewing it. The default is 20 s.
	// In a URL: msg_timeout.
	MsgTimeout time.Duration

	// OutputBufferTimeout must be raised to match an nsqd whose
	// --min-output-buffer-timeout is over the default of 25 ms. Deliveries do not
	// normally wait for it. In a URL: output_buffer_timeout.
	OutputBufferTimeout time.Duration

	// OutputBufferSize must be lowered to match an nsqd whose
	// --max-output-buffer-size is under the default of 64 KiB.
	// In a URL: output_buffer_size, in bytes.
	OutputBufferSize int

	// ListSilence is how long every nsqd must keep answering without sending a
	// message before a listing of failures ends. Raise it where nsqd's disk can
	// stall for longer. The default is 400 ms. In a URL: list_silence.
	ListSilence time.Duration

	// MaxMsgSize and MaxBodySize are nsqd's --max-msg-size and --max-body-size,
	// which it does not announce. The defaults are 1 MiB and 5 MiB.
	// In a URL: max_msg_size and max_body_size, in bytes.
	MaxMsgSize, MaxBodySize int

	// MaxPending is how many bytes may wait for the reader of a topic with no
	// group, or of a survey. More are dropped and reported. The default is 64 MiB.
	// In a URL: max_pending.
	MaxPending int
}

// Compression is a way to compress a link. The zero value is none.
type Compression string

// The kinds of Compression.
const (
	Snappy  Compression = "snappy"
	Deflate Compression = "deflate"
)

// Format prints c as the struct that it is, with its secret masked.
func (c Config) Format(f fmt.State, verb rune) {
	type masked Config // has no methods
	if c.Secret != "" {
		c.Secret = "xxxxx"
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), masked(c))
}

// Connector validates the configuration. It implements [adapters.Broker].
func (c Config) Connector() (adapters.Connector, error) {
	c.setDefaults()
	var nsqdErr, lookupdErr error
	c.NSQDs, nsqdErr = withPorts("NSQDs", c.NSQDs, "4150")
	c.Lookupds, lookupdErr = withPorts("Lookupds", c.Lookupds, "4161")
	if err := cmp.Or(nsqdErr, lookupdErr, c.validate()); err != nil {
		return nil, fmt.Errorf("%w: %w", adapters.ErrInvalidConfig, err)
	}
	return newConnector(c), nil
}

func (c *Config) setDefaults() {
	if len(c.NSQDs) == 0 && len(c.Lookupds) == 0 {
		c.NSQDs = []string{"localhost"}
	}
	c.LookupInterval = cmp.Or(c.LookupInterval, 5*time.Second)
	c.Channel = cmp.Or(c.Channel, "chanmq")
	c.Heartbeat = cmp.Or(c.Heartbeat, 5*time.Second)
	c.MsgTimeout = cmp.Or(c.MsgTimeout, 20*time.Second)
	c.OutputBufferTimeout = cmp.Or(c.OutputBufferTimeout, 25*time.Millisecond)
	c.OutputBufferSize = cmp.Or(c.OutputBufferSize, 64<<10)
	c.ListSilence = cmp.Or(c.ListSilence, 400*time.Millisecond)
	c.MaxMsgSize = cmp.Or(c.MaxMsgSize, 1<<20)
	c.MaxBodySize = cmp.Or(c.MaxBodySize, max(5<<20, c.MaxMsgSize+batchOverhead))
	c.MaxPending = cmp.Or(c.MaxPending, 64<<20)
	c.TLS, c.LookupTLS = c.TLS.Clone(), c.LookupTLS.Clone()
}

func (c *Config) validate() error {
	switch {
	case !isLasting(c.Channel):
		return fmt.Errorf("the channel %q is not %s", c.Channel, nameRule)
	case c.Compression != "" && c.Compression != Snappy && c.Compression != Deflate:
		return fmt.Errorf("unknown compression %q; use snappy or deflate", c.Compression)
	case c.Heartbeat < time.Second:
		return errors.New("the heartbeat must be at least 1s")
	case c.MsgTimeout < time.Second:
		return errors.New("the message timeout must be at least 1s")
	case c.OutputBufferTimeout < time.Millisecond:
		return errors.New("the output buffer timeout must be at least 1ms")
	case c.OutputBufferSize < 64:
		return errors.New("the output buffer must be at least 64 bytes")
	case c.ListSilence < 2*probePause:
		return fmt.Errorf("the silence that ends a listing must be at least %v", 2*probePause)
	case c.LookupInterval < 10*time.Millisecond:
		return errors.New("the lookup interval must be at least 10ms")
	case c.MaxMsgSize < 0 || c.MaxPending < 0 || c.MaxBodySize <= batchOverhead:
		return fmt.Errorf("sizes must be positive, and the largest body over %d bytes", batchOverhead)
	case max(c.MaxMsgSize, c.MaxBodySize) > math.MaxInt32-messageHeader:
		return errors.New("NSQ cannot carry a message or a body of 2 GiB")
	}
	return nil
}

// silence is how long a link may pass nothing before it is given up.
func (c *Config) silence() time.Duration { return c.Heartbeat * 5 / 2 }

// withPorts returns each distinct address as host:port. Its error does not
// quote the address, which might be a URL with a password.
func withPorts(field string, addrs []string, defaultPort string) ([]string, error) {
	var out []string
	for i, addr := range addrs {
		addr = strings.TrimSpace(addr)
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			host, port, err = net.SplitHostPort(addr + ":" + defaultPort)
		}
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || portErr != nil || number == 0 || host == "" || strings.ContainsAny(host, "/@?# ") {
			return nil, fmt.Errorf("%s[%d] is not a host or host:port", field, i)
		}
		if addr = net.JoinHostPort(host, port); !slices.Contains(out, addr) {
			out = append(out, addr)
		}
	}
	return out, nil
}
