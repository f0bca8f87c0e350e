package nsqmq

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

// The limits of an nsqd with default settings, assumed until one is reached.
const (
	defaultMaxReady = 2500
	defaultMaxHold  = 15 * time.Minute
	defaultMaxDelay = time.Hour
)

// A connector holds a valid Config, and what outlasts a session.
type connector struct {
	Config
	hostname string

	authenticated atomic.Bool   // the secret has been accepted
	serial        atomic.Uint64 // numbers ephemeral channels
	replied       replyLog

	mu         sync.Mutex
	discovered []string         // what nsqlookupd last listed
	terms      map[string]terms // by nsqd
}

func newConnector(c Config) *connector {
	hostname, _ := os.Hostname() // only a label in nsqd's statistics
	return &connector{Config: c, hostname: hostname, terms: map[string]terms{}}
}

func (c *connector) Info() adapters.Info {
	return adapters.Info{System: "nsq", Server: strings.Join(slices.Concat(c.NSQDs, c.Lookupds), ",")}
}

func (c *connector) Check(a adapters.Address) (adapters.Traits, error) {
	if err := checkAddress(a); err != nil {
		return adapters.Traits{}, err
	}
	t := adapters.Traits{Delays: a.Kind == adapters.Queue || a.Kind == adapters.Topic}
	// An ephemeral channel overflows in silence. So it is emptied as fast as it
	// fills, with no window, and overflows here, where drops can be counted.
	if isStored(a) {
		t.Acks, t.Stored = true, true
		t.MaxWindow, t.MaxHold = c.strictestTerms()
	}
	return t, nil
}

func (c *connector) strictestTerms() (maxReady int, maxHold time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.terms) == 0 {
		return defaultMaxReady, defaultMaxHold
	}
	var readies []int
	var holds []time.Duration
	for _, t := range c.terms {
		readies, holds = append(readies, t.MaxReady), append(holds, t.maxHold())
	}
	return slices.Min(readies), slices.Min(holds)
}

func (c *connector) rememberTerms(addr string, t terms) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terms[addr] = t
}

func (c *connector) forgetTerms(addr string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.terms, addr)
}

func (c *connector) Dial(ctx context.Context, notify func(adapters.Notice)) (adapters.Conn, error) {
	s := newConn(c, notify)
	if err := s.start(ctx); err != nil {
		_ = s.Close(ctx) // never fails
		return nil, err
	}
	return s, nil
}
