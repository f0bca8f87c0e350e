package rabbitmq

import (
	"errors"
	"testing"

	"github.com/chanmq/chanmq/adapters"
)

func TestConfirmsOutOfOrder(t *testing.T) {
	var c confirmer
	batch := make([]adapters.Message, 6)
	for i := 0; i < len(batch); i += 3 {
		waiting := []*adapters.Message{&batch[i], &batch[i+1], &batch[i+2]}
		c.flights = append(c.flights, &flight{first: uint64(i + 1), waiting: waiting, left: 3, done: make(chan struct{})})
	}
	c.confirmed(2, false, false)
	c.confirmed(5, false, true)
	c.confirmed(99, false, true)
	c.confirmed(4, true, true) // must not undo the nack of 2
	if len(c.flights) != 1 || c.flights[0].left != 1 {
		t.Fatalf("want only message 6 outstanding, got %+v", c.flights)
	}
	c.confirmed(6, true, false) // must not undo the ack of 5
	for i, m := range batch {
		if refused := i == 1 || i == 5; errors.Is(m.Err, adapters.ErrFull) != refused {
			t.Errorf("message %d: got %v", i+1, m.Err)
		}
	}
}
