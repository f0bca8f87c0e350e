package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/brokerurl"
	"github.com/chanmq/chanmq/internal/socket"
)

func init() {
	adapters.Register("amqp", open)
	adapters.Register("amqps", open)
}

func open(urls []*url.URL) (adapters.Broker, error) {
	list := make([]string, len(urls))
	for i, u := range urls {
		list[i] = u.String()
		if u.Host == "" && u.Path == "" { // String would leave out the slashes
			list[i] = (&url.URL{Scheme: u.Scheme, User: u.User, Host: "localhost", RawQuery: u.RawQuery}).String()
		}
	}
	cfg := Config{URL: strings.Join(list, ",")}
	if _, err := cfg.Connector(); err != nil {
		return nil, err
	}
	return cfg, nil
}

// A node is one server of the URL.
type node struct {
	host, address  string
	user, password string
	vhost          string
}

var parameters = []string{
	"auth_mechanism", "cacertfile", "certfile", "connection_timeout", "exchange", "exchange_type",
	"heartbeat", "keyfile", "prefetch", "queue_type", "server_name_indication",
}

// readURL returns the nodes, and fills unset fields from the query.
func (c *Config) readURL() ([]node, error) {
	urls, err := brokerurl.Parse(c.URL)
	if err != nil {
		return nil, err
	}
	port := map[string]string{"amqp": "5672", "amqps": "5671"}[urls[0].Scheme]
	if port == "" {
		return nil, errors.New("the URL must begin with amqp:// or amqps://")
	}
	nodes, query := make([]node, len(urls)), url.Values{}
	for i, u := range urls {
		n := node{host: cmp.Or(u.Hostname(), "localhost"), user: "guest", password: "guest"}
		n.address = net.JoinHostPort(n.host, cmp.Or(u.Port(), port))
		n.vhost = cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
		if err := checkText(n.vhost); err != nil {
			return nil, fmt.Errorf("the virtual host's name: %w", err)
		}
		if u.User != nil {
			n.user = u.User.Username()
		}
		if password, ok := u.User.Password(); ok {
			n.password = password
		}
		if nodes[i] = n; n.vhost != nodes[0].vhost {
			return nil, errors.New("the URLs name different virtual hosts; give each the same")
		}
		maps.Copy(query, u.Query())
	}
	if err := c.readQuery(query); err != nil {
		return nil, err
	}
	return nodes, c.readTLS(query, urls[0].Scheme == "amqps")
}

func (c *Config) readQuery(query url.Values) (err error) {
	for key := range query {
		if !slices.Contains(parameters, key) {
			return fmt.Errorf("unknown URL parameter %q; the known ones are %s", key, strings.Join(parameters, ", "))
		}
	}
	number := func(key string) int {
		n, bad := strconv.ParseInt(query.Get(key), 10, 32)
		if query.Has(key) && (bad != nil || n <= 0) {
			err = fmt.Errorf("the URL's %s must be a whole number above 0", key)
		}
		return int(n)
	}
	// choose reports whether a parameter has the value other instead of usual.
	choose := func(key, usual, other string) bool {
		value := strings.ToLower(cmp.Or(query.Get(key), usual))
		if value != usual && value != other {
			err = fmt.Errorf("the URL's %s must be %s or %s", key, usual, other)
		}
		return value == other
	}
	c.Heartbeat = cmp.Or(c.Heartbeat, time.Duration(number("heartbeat"))*time.Second)
	c.DialTimeout = cmp.Or(c.DialTimeout, time.Duration(number("connection_timeout"))*time.Millisecond)
	c.Prefetch = cmp.Or(c.Prefetch, number("prefetch"))
	c.Exchange.Name = cmp.Or(c.Exchange.Name, query.Get("exchange"))
	c.Exchange.Kind = cmp.Or(c.Exchange.Kind, query.Get("exchange_type"))
	c.Queue.Quorum = cmp.Or(c.Queue.Quorum, choose("queue_type", "classic", "quorum"))
	c.ExternalAuth = cmp.Or(c.ExternalAuth, choose("auth_mechanism", "plain", "external"))
	return err
}

// readTLS leaves c.TLS set if and only if the URL is secure.
func (c *Config) readTLS(query url.Values, secure bool) error {
	ca, cert, key := query.Get("cacertfile"), query.Get("certfile"), query.Get("keyfile")
	serverName := query.Get("server_name_indication")
	if !secure && (c.TLS != nil || ca+cert+key+serverName != "") {
		return errors.New("there are TLS settings, but the URL begins with amqp://; use amqps://")
	}
	if !secure || c.TLS != nil {
		return nil
	}
	var err error
	c.TLS, err = socket.LoadTLS(serverName,
		socket.File{Param: "cacertfile", Path: ca}, socket.File{Param: "certfile", Path: cert}, socket.File{Param: "keyfile", Path: key})
	return err
}
