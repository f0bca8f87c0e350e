package bind

import (
	"context"
	"errors"
	"fmt"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/engine"
)

// A Binding ties an address to a channel. [Receiver], [Sender], [Requester] and
// [Responder] all are one, and no type outside this package can be.
type Binding interface {
	// Drain stops intake, finishes the binding's work and frees it, by force once
	// ctx ends. The connection stays open.
	Drain(ctx context.Context) error

	// Close is Drain without waiting for held messages or replies, and takes ten
	// seconds at most.
	Close() error

	// Done is closed once the binding has been freed.
	Done() <-chan struct{}

	// Err says why the binding stopped. It is nil while it runs, and after a
	// cancel or a clean Drain or Close.
	Err() error

	sealed()
}

// binding gives a type the methods of Binding.
type binding struct{ life *engine.Binding }

// Drain takes nothing new, waits for the binding's held messages, replies, sends and
// acks, and frees it, by force once ctx ends.
func (b binding) Drain(ctx context.Context) error { return b.life.Drain(ctx) }

// Close is like Drain, but waits only for sends and acks, and for ten seconds at most.
func (b binding) Close() error { return b.life.Close() }

// Done is closed once the binding has been freed.
func (b binding) Done() <-chan struct{} { return b.life.Done() }

// Err says why the binding stopped. It is nil after a cancel or a clean Drain or Close.
func (b binding) Err() error { return b.life.Err() }

func (binding) sealed() {}

// check returns what the broker does for an address, unless that, its name or
// any of the other problems rules it out.
func check(c *chanmq.Conn, a adapters.Address, problems ...error) (adapters.Traits, error) {
	if c == nil {
		problems = append(problems, senseless("the Conn is nil"))
	}
	err := errors.Join(append(problems, checkName(a))...)
	var traits adapters.Traits
	if err == nil {
		traits, err = (*engine.Conn)(c).Check(a)
	}
	if err != nil {
		return traits, engine.BindError(a, err)
	}
	return traits, nil
}

func senseless(format string, args ...any) error {
	return fmt.Errorf("%w: %s", chanmq.ErrInvalidConfig, fmt.Sprintf(format, args...))
}
