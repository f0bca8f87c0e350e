package adapters

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/chanmq/chanmq/internal/brokerurl"
)

// An Opener turns URLs, one for each server and all of one scheme, into a
// configuration. It refuses query parameters that it does not know.
type Opener func(urls []*url.URL) (Broker, error)

var registry = struct {
	sync.Mutex
	openers map[string]Opener
}{openers: map[string]Opener{}}

// packages lets an error name the import that a program lacks.
var packages = map[string]string{
	"mem": "memmq", "nats": "natsmq", "jetstream": "natsmq", "nsq": "nsqmq", "nsqlookupd": "nsqmq",
	"amqp": "rabbitmq", "amqps": "rabbitmq", "httpsqs": "httpsqs",
}

// Register makes a URL scheme available to chanmq.Open. An adapter calls it
// from init. It panics if the scheme is taken.
func Register(scheme string, open Opener) {
	registry.Lock()
	defer registry.Unlock()
	scheme = strings.ToLower(scheme)
	if registry.openers[scheme] != nil {
		panic("chanmq: scheme " + scheme + " is registered twice")
	}
	registry.openers[scheme] = open
}

// Parse returns the configuration for a URL, or for several between commas.
// Its errors wrap ErrInvalidConfig and never show a password.
func Parse(rawURL string) (Broker, error) {
	urls, err := brokerurl.Parse(rawURL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidConfig, err)
	}
	open, err := opener(urls[0].Scheme)
	if err != nil {
		return nil, err
	}
	return open(urls)
}

func opener(scheme string) (Opener, error) {
	registry.Lock()
	defer registry.Unlock()
	if open := registry.openers[scheme]; open != nil {
		return open, nil
	}
	if pkg := packages[scheme]; pkg != "" {
		return nil, fmt.Errorf(`%w: no adapter for %s://; add import _ "github.com/chanmq/chanmq/adapters/%s"`,
			ErrInvalidConfig, scheme, pkg)
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(packages)), maps.Keys(registry.openers))
	slices.Sort(known)
	return nil, fmt.Errorf("%w: unknown scheme %q; use one of %s",
		ErrInvalidConfig, scheme, strings.Join(slices.Compact(known), ", "))
}
