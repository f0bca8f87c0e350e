package hand

import (
	"context"
	"sync"
)

// Memory is a Go channel of encoded bytes for each queue.
func Memory(_ context.Context, o Options) (Client, error) {
	return &memory{Options: o, queues: map[string]chan Message{}}, nil
}

type memory struct {
	Options
	mu     sync.Mutex
	queues map[string]chan Message
}

func (c *memory) queue(name string) chan Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queues[name] == nil {
		c.queues[name] = make(chan Message, c.Depth)
	}
	return c.queues[name]
}

func (c *memory) Producer(queue string) (Producer, error) {
	return memoryProducer{queue: c.queue(queue)}, nil
}

func (c *memory) Consume(queue string, h Handler) (func(), error) {
	messages := c.queue(queue)
	var wg sync.WaitGroup
	wg.Go(func() {
		// An empty message means stop, which is cheaper than a select.
		for m := <-messages; m.Body != nil; m = <-messages {
			if err := h.Each(m); err != nil {
				c.Fail(err)
			}
		}
	})
	return func() {
		messages <- Message{}
		wg.Wait()
	}, nil
}

func (*memory) Close() {}

type memoryProducer struct {
	unbuffered
	queue chan<- Message
}

func (p memoryProducer) Send(m Message) error    { p.queue <- m; return nil }
func (p memoryProducer) Publish(m Message) error { return p.Send(m) }
func (memoryProducer) Flush() error              { return nil }
func (memoryProducer) Close()                    {}
