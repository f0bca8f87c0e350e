package chanmq

import (
	"fmt"
	"log/slog"

	"github.com/chanmq/chanmq/internal/engine"
)

// An Option adjusts a [Conn].
type Option func(*options)

type options struct {
	logger      *slog.Logger
	connections int
	dialRetry   bool
	hooks       []Hooks
}

// WithLogger sets where events are logged. The default is [slog.Default]; for
// silence, give a logger with [slog.DiscardHandler].
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithConnections lets bindings spread over up to n connections for sending, and
// as many for receiving. The default is 1. Each binding uses one at a time.
func WithConnections(n int) Option { return func(o *options) { o.connections = n } }

// WithDialRetry has [Open] wait, for as long as its context allows, for a broker
// that is not up yet. A wrong password still fails at once.
func WithDialRetry() Option { return func(o *options) { o.dialRetry = true } }

// WithHooks adds hooks. It may be given several times; they run in that order.
func WithHooks(hooks Hooks) Option { return func(o *options) { o.hooks = append(o.hooks, hooks) } }

func configure(opts []Option) (engine.Config, error) {
	o := options{connections: 1}
	for _, opt := range opts {
		opt(&o)
	}
	if o.connections < 1 {
		return engine.Config{}, fmt.Errorf("%w: WithConnections(%d); want 1 or more", ErrInvalidConfig, o.connections)
	}
	if o.logger == nil {
		o.logger = slog.Default()
	}
	cfg := engine.Config{Logger: o.logger, Connections: o.connections, DialRetry: o.dialRetry}
	for _, h := range o.hooks {
		h.addTo(&cfg.Hooks)
	}
	return cfg, nil
}
