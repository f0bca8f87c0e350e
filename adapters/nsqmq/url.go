package nsqmq

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/socket"
)

func init() {
	adapters.Register("nsq", open)
	adapters.Register("nsqlookupd", open)
}

func open(urls []*url.URL) (adapters.Broker, error) {
	c, err := parseURLs(urls)
	if err != nil {
		return nil, fmt.Errorf("%w: %s:// URL: %w", adapters.ErrInvalidConfig, urls[0].Scheme, err)
	}
	return c, nil
}

func parseURLs(urls []*url.URL) (Config, error) {
	var c Config
	hosts := &c.NSQDs
	if urls[0].Scheme == "nsqlookupd" {
		hosts = &c.Lookupds
	}
	query := map[string]string{}
	for _, u := range urls {
		if u.Path != "" && u.Path != "/" {
			return c, errors.New("it has a path; name the topic in the address that you bind")
		}
		*hosts = append(*hosts, cmp.Or(u.Host, "localhost"))
		password, _ := u.User.Password()
		secret := cmp.Or(password, u.User.Username())
		if secret != "" && c.Secret != "" && secret != c.Secret {
			return c, errors.New("its servers have different secrets; give one")
		}
		c.Secret = cmp.Or(c.Secret, secret)
		for key, values := range u.Query() {
			for _, value := range values {
				if old, ok := query[key]; ok && old != value {
					return c, fmt.Errorf("it gives %q two values", key)
				}
				query[key] = value
			}
		}
	}
	err := c.setQuery(query)
	return c, err
}

func (c *Config) setQuery(query map[string]string) error {
	var files tlsFiles
	var useTLS, lookupTLS bool
	params := map[string]func(string) error{
		"channel":               text(&c.Channel),
		"compression":           text(&c.Compression),
		"heartbeat":             duration(&c.Heartbeat),
		"list_silence":          duration(&c.ListSilence),
		"lookup_interval":       duration(&c.LookupInterval),
		"lookup_tls":            boolean(&lookupTLS),
		"max_body_size":         size(&c.MaxBodySize),
		"max_msg_size":          size(&c.MaxMsgSize),
		"max_pending":           size(&c.MaxPending),
		"msg_timeout":           duration(&c.MsgTimeout),
		"output_buffer_size":    size(&c.OutputBufferSize),
		"output_buffer_timeout": duration(&c.OutputBufferTimeout),
		"tls":                   boolean(&useTLS),
		"tls_ca":                text(&files.ca),
		"tls_cert":              text(&files.cert),
		"tls_key":               text(&files.key),
		"tls_server_name":       text(&files.serverName),
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		set := params[key]
		if set == nil {
			return fmt.Errorf("unknown parameter %q; use %s", key, strings.Join(slices.Sorted(maps.Keys(params)), ", "))
		}
		if err := set(query[key]); err != nil {
			return fmt.Errorf("%s must be %w", key, err)
		}
	}
	config, err := files.load()
	if _, stated := query["tls"]; useTLS || !stated && files != (tlsFiles{}) {
		c.TLS = config
	}
	if lookupTLS {
		c.LookupTLS = config
	}
	return err
}

func text[T ~string](dst *T) func(string) error {
	return setter(dst, "some text", func(s string) (T, bool) { return T(s), s != "" })
}

func duration(dst *time.Duration) func(string) error {
	return setter(dst, "a duration such as 5s", func(s string) (time.Duration, bool) {
		d, err := time.ParseDuration(s)
		return d, err == nil && d > 0
	})
}

func size(dst *int) func(string) error {
	return setter(dst, "a number of bytes", func(s string) (int, bool) {
		n, err := strconv.Atoi(s)
		return n, err == nil && n > 0
	})
}

func boolean(dst *bool) func(string) error {
	return setter(dst, "true or false", func(s string) (bool, bool) {
		b, err := strconv.ParseBool(s)
		return b, err == nil
	})
}

func setter[T any](dst *T, want string, parse func(string) (T, bool)) func(string) error {
	return func(s string) error {
		v, ok := parse(s)
		if !ok {
			return errors.New(want)
		}
		*dst = v
		return nil
	}
}

// tlsFiles are the TLS settings that a URL can hold.
type tlsFiles struct{ ca, cert, key, serverName string }

func (f tlsFiles) load() (*tls.Config, error) {
	return socket.LoadTLS(f.serverName,
		socket.File{Param: "tls_ca", Path: f.ca}, socket.File{Param: "tls_cert", Path: f.cert}, socket.File{Param: "tls_key", Path: f.key})
}
