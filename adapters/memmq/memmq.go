// Package memmq is a broker inside the process, for tests and for programs that
// have no other yet. Importing it registers the scheme mem.
//
//	mem://      private to its Conn
//	mem://name  shared within the process, for as long as that runs
//
// It has every feature, keeps every promise short of outliving the process, and
// works under testing/synctest. A message may have 64 MiB.
package memmq

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/membroker"
)

func init() { adapters.Register("mem", parse) }

// Config chooses an in-memory broker. The zero value is a private one.
type Config struct {
	// Name is shared by every Conn in the process that gives it. Letter case
	// makes no difference.
	Name string

	// MaxQueueBytes is how much a queue or group holds before sends to it wait.
	// The default is 256 MiB.
	MaxQueueBytes int

	direct bool // the faults of chanmqtest.Memory pass it by
}

func parse(urls []*url.URL) (adapters.Broker, error) {
	u := urls[0]
	if len(urls) > 1 || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" && u.RawQuery != "direct" {
		return nil, fmt.Errorf("%w: want mem:// or mem://name, and nothing more", adapters.ErrInvalidConfig)
	}
	return Config{Name: u.Host, direct: u.RawQuery != ""}, nil
}

// Connector implements [adapters.Broker].
func (c Config) Connector() (adapters.Connector, error) {
	switch {
	case c.MaxQueueBytes < 0:
		return nil, fmt.Errorf("%w: MaxQueueBytes is negative", adapters.ErrInvalidConfig)
	case c.Name == "":
		return connector{c, membroker.New()}, nil
	default:
		return connector{c, membroker.Named(strings.ToLower(c.Name))}, nil
	}
}

type connector struct {
	Config
	broker *membroker.Broker
}

func (c connector) Info() adapters.Info {
	return adapters.Info{System: "memory", Server: cmp.Or(c.Name, "private")}
}

func (connector) Check(a adapters.Address) (adapters.Traits, error) {
	stored := a.Kind == adapters.Queue || a.Kind == adapters.Service || a.Group != ""
	return adapters.Traits{Acks: true, Stored: stored, Requeues: true, Delays: true, IDs: true}, nil
}

func (c connector) Dial(ctx context.Context, notify func(adapters.Notice)) (adapters.Conn, error) {
	return c.broker.Dial(ctx, membroker.Options{MaxQueueBytes: cmp.Or(c.MaxQueueBytes, 256<<20), Direct: c.direct, Notify: notify})
}
