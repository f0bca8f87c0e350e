package natsmq

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

func init() {
	adapters.Register("nats", open)
	adapters.Register("jetstream", open)
}

func open(urls []*url.URL) (adapters.Broker, error) {
	c := Config{JetStream: urls[0].Scheme == "jetstream"}
	if err := c.fromURLs(urls); err != nil {
		return nil, fmt.Errorf("%w: %s:// URL: %w", adapters.ErrInvalidConfig, urls[0].Scheme, err)
	}
	return c, nil
}

func (c *Config) fromURLs(urls []*url.URL) error {
	query := map[string]string{}
	for _, u := range urls {
		if u.Path != "" && u.Path != "/" {
			return errors.New("it has a path, which means nothing to NATS")
		}
		c.Servers = append(c.Servers, "nats://"+strings.TrimPrefix((&url.URL{User: u.User, Host: u.Host}).String(), "//"))
		for key, values := range u.Query() {
			for _, value := range values {
				if earlier, ok := query[key]; ok && earlier != value {
					return fmt.Errorf("parameter %q has two values", key)
				}
				query[key] = value
			}
		}
	}
	return c.fromQuery(query)
}

func (c *Config) fromQuery(query map[string]string) error {
	var (
		secure        bool
		ca, cert, key string
	)
	int64Of := func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }
	text := func(field *string) param {
		return newParam(field, "a value", func(s string) (string, error) { return s, nil })
	}
	duration := func(field *time.Duration) param { return newParam(field, "a duration such as 5s", time.ParseDuration) }
	params := map[string]param{
		"nkey":              text(&c.NKeyFile),
		"creds":             text(&c.CredentialsFile),
		"tls":               newParam(&secure, "true or false", strconv.ParseBool),
		"tls_ca":            text(&ca),
		"tls_cert":          text(&cert),
		"tls_key":           text(&key),
		"heartbeat":         duration(&c.Heartbeat),
		"timeout":           duration(&c.Timeout),
		"buffer_messages":   newParam(&c.BufferMessages, "a number", strconv.Atoi),
		"buffer_bytes":      newParam(&c.BufferBytes, "a number", strconv.Atoi),
		"domain":            text(&c.Domain),
		"replicas":          newParam(&c.Streams.Replicas, "a number", strconv.Atoi),
		"max_messages":      newParam(&c.Streams.MaxMessages, "a number", int64Of),
		"max_bytes":         newParam(&c.Streams.MaxBytes, "a number", int64Of),
		"memory":            newParam(&c.Streams.Memory, "true or false", strconv.ParseBool),
		"ack_wait":          duration(&c.AckWait),
		"subscriber_expiry": duration(&c.SubscriberExpiry),
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		p, ok := params[name]
		if !ok {
			return fmt.Errorf("unknown parameter %q; use %s", name, strings.Join(slices.Sorted(maps.Keys(params)), ", "))
		}
		if query[name] == "" || !p.set(query[name]) {
			return fmt.Errorf("parameter %q needs %s", name, p.want)
		}
	}
	if (cert == "") != (key == "") {
		return errors.New("tls_cert and tls_key go together")
	}
	if secure {
		c.Options = append(c.Options, nats.Secure())
	}
	if ca != "" {
		c.Options = append(c.Options, nats.RootCAs(ca))
	}
	if cert != "" {
		c.Options = append(c.Options, nats.ClientCert(cert, key))
	}
	return nil
}

// A param sets one field from a URL's query.
type param struct {
	want string
	set  func(string) bool
}

func newParam[T any](field *T, want string, parse func(string) (T, error)) param {
	return param{want, func(s string) bool {
		v, err := parse(s)
		*field = v
		return err == nil
	}}
}
