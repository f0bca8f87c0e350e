package engine

import (
	"context"

	"github.com/chanmq/chanmq/adapters"
)

// Hooks is chanmq.Hooks in the engine's types. Any field may be nil.
type Hooks struct {
	Send    func(context.Context, Operation) func(error)
	Receive func(context.Context, Operation) (context.Context, func(error))
	Event   func(Event)
}

// Operation converts to chanmq.Operation.
type Operation struct {
	System, Server, Address, Group, Name, ID string
	Request                                  bool
	Header                                   map[string]string
	Size, Attempt                            int
}

func (c *Conn) operation(a adapters.Address) Operation {
	return Operation{
		System: c.info.System, Server: c.info.Server, Address: a.Name, Group: a.Group,
		Request: a.Kind == adapters.Service || a.Kind == adapters.Survey,
	}
}

// observe shows a message to the Send hook, which may add to its headers, and
// returns what to tell the outcome, or nil.
func (o *outbox[V]) observe(ctx context.Context, m *adapters.Message) func(error) {
	hook := o.conn.hooks.Send
	if hook == nil {
		return nil
	}
	if m.Header == nil {
		m.Header = map[string]string{}
	}
	o.mu.Lock()
	o.identify(m)
	o.mu.Unlock()
	op := o.conn.operation(o.addr)
	op.Name, op.ID, op.Header, op.Size = m.Name, m.ID, m.Header, len(m.Body)
	done := hook(ctx, op)
	if len(m.Header) == 0 {
		m.Header = nil
	}
	return done
}
