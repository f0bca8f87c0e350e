package httpsqs

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

const defaultPort = "1218"

// Config describes a server, for chanmq.OpenBroker or [NewClient]. The zero
// value reaches localhost:1218 with no password.
type Config struct {
	// Addr is host or host:port.
	Addr string

	// Password is what the server was given with -a.
	Password string

	// Timeout is how long the server may stay silent before the link counts as
	// dead. The default is 10 s.
	Timeout time.Duration

	// MaxMessageSize is the most bytes that one message may take at the server,
	// going out or coming in. A receiver moves a larger one to the queue
	// NAME~chanmq.large, with a warning. The default is 16 MiB.
	MaxMessageSize int

	// PollInterval is the longest pause between two looks at an empty queue, which
	// a receiver reaches after four times as long without a message. The default
	// is 500 ms. A Client does not poll.
	PollInterval time.Duration

	// Shared lets any number of receivers divide a queue among them, by taking
	// each message from the server before it is handled. What a receiver has not
	// acked goes back when it closes or reconnects, and is lost if its process
	// is killed or exits during an outage. Set it on all of a queue's receivers.
	Shared bool
}

// Connector implements [adapters.Broker].
func (c Config) Connector() (adapters.Connector, error) {
	c, err := c.complete()
	if err != nil {
		return nil, err
	}
	return &connector{cfg: &c}, nil
}

// String names the server and leaves out the password.
func (c Config) String() string {
	c, err := c.complete()
	if err != nil {
		return "HTTPSQS, with an invalid configuration"
	}
	return "HTTPSQS at " + c.Addr
}

// GoString is [Config.String], so that %#v leaves out the password too.
func (c Config) GoString() string { return c.String() }

// LogValue is [Config.String], for handlers that would encode each field.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// complete validates c and fills in its defaults.
func (c Config) complete() (Config, error) {
	host, port, err := net.SplitHostPort(c.Addr)
	if err != nil {
		host, port = strings.Trim(c.Addr, "[]"), ""
	}
	port = cmp.Or(port, defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil || number == 0 || strings.ContainsAny(host, "/@?#, ") || hasControl(host):
		// Addr is not shown: it may be a URL with a password.
		return c, invalidConfig("Addr must be host or host:port, with a port from 1 to 65535")
	case strings.ContainsRune(c.Password, 0):
		return c, invalidConfig("the password holds a NUL, which the server cannot read")
	case c.Timeout < 0 || c.PollInterval < 0 || c.MaxMessageSize < 0:
		return c, invalidConfig("Timeout, PollInterval and MaxMessageSize must not be negative")
	}
	c.Addr = net.JoinHostPort(cmp.Or(host, "localhost"), port)
	c.Timeout = cmp.Or(c.Timeout, 10*time.Second)
	c.PollInterval = cmp.Or(c.PollInterval, 500*time.Millisecond)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 16<<20)
	return c, nil
}

func invalidConfig(cause string) error {
	return fmt.Errorf("%w: httpsqs: %s", adapters.ErrInvalidConfig, cause)
}

func init() { adapters.Register("httpsqs", fromURL) }

func fromURL(urls []*url.URL) (adapters.Broker, error) {
	u := urls[0]
	password, hasPassword := u.User.Password()
	switch {
	case len(urls) > 1:
		return nil, invalidConfig("servers share nothing, so give just one")
	case u.Path != "" && u.Path != "/":
		return nil, invalidConfig("the URL takes no path; name the queue when you bind it")
	case !hasPassword && u.User.Username() != "":
		return nil, invalidConfig("there are no user names; write httpsqs://:PASSWORD@host")
	}
	c := Config{Addr: u.Host, Password: password}
	for key, values := range u.Query() {
		if err := c.set(key, values[len(values)-1]); err != nil {
			return nil, invalidConfig(fmt.Sprintf("URL parameter %q: %v", key, err))
		}
	}
	return c, nil
}

func (c *Config) set(key, value string) error {
	var err error
	want := "a duration, such as 5s"
	switch key {
	case "timeout":
		c.Timeout, err = time.ParseDuration(value)
	case "poll_interval":
		c.PollInterval, err = time.ParseDuration(value)
	case "max_message_size":
		c.MaxMessageSize, err = strconv.Atoi(value)
		want = "a number of bytes"
	case "shared":
		c.Shared, err = strconv.ParseBool(value)
		want = "true or false"
	default:
		return errors.New("unknown; use shared, timeout, poll_interval or max_message_size")
	}
	if err != nil {
		return errors.New("want " + want)
	}
	return nil
}
