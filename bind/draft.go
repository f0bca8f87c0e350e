package bind

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

// A draft is a message being put together. The engine copies what it sends, so
// drafts are reused.
type draft struct {
	adapters.Message
	options msgOptions
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func newDraft(opts []MsgOption) *draft {
	d, _ := drafts.Get().(*draft)
	for _, opt := range opts {
		opt(&d.options)
	}
	return d
}

func (d *draft) free() {
	*d = draft{Message: adapters.Message{Body: d.Body[:0]}}
	if cap(d.Body) <= 1<<20 {
		drafts.Put(d)
	}
}

// A composer makes the messages for one address.
type composer[T any] struct {
	coder[T]
	place  adapters.Address
	traits adapters.Traits
	route  func(T) string
	wild   bool
}

// compose fills m, whose Body it reuses. o may be nil.
func (c *composer[T]) compose(m *adapters.Message, v T, o *msgOptions) (err error) {
	m.Name, m.ContentType = c.place.Name, c.contentType
	named := o != nil && o.named
	switch {
	case named:
		m.Name = o.name
	case c.route != nil:
		if m.Name, err = c.routeOf(v); err != nil {
			return err
		}
	}
	if named || c.wild {
		if err := checkConcrete(c.place, m.Name); err != nil {
			return err
		}
	}
	if o != nil {
		if err := c.annotate(m, o); err != nil {
			return err
		}
	}
	m.Body, err = c.encode(m.Body[:0], v)
	return err
}

func (c *composer[T]) routeOf(v T) (name string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = badName("Route panicked: %v", p)
		}
	}()
	return c.route(v), nil
}

func (c *composer[T]) annotate(m *adapters.Message, o *msgOptions) error {
	if len(o.id) > maxID {
		return badName("the ID is over %d bytes", maxID)
	}
	if err := checkHeader(o.header); err != nil {
		return err
	}
	m.ID, m.Header = o.id, o.header
	if o.delay <= 0 {
		return nil
	}
	switch {
	case c.place.Kind == adapters.Service || c.place.Kind == adapters.Survey:
		return senseless("a request cannot have WithDelay")
	case !c.traits.Delays:
		return fmt.Errorf("%w: WithDelay needs a broker that stores messages", errors.ErrUnsupported)
	}
	m.Delay = o.delay
	m.Header = (&record.Record{NotBefore: time.Now().Add(o.delay)}).Header(o.header)
	return nil
}
