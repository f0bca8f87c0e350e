package main

import (
	"strings"
	"testing"

	"github.com/chanmq/chanmq/chanmqtest"
)

func wantTour(t *testing.T, rabbitURL string, lines ...string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, rabbitURL); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for _, line := range lines {
		if !strings.Contains(out.String(), line) {
			t.Errorf("%q is missing from:\n%s", line, &out)
		}
	}
}

func TestTour(t *testing.T) {
	chanmqtest.CheckLeaks(t)
	wantTour(t, "",
		"JetStream  received  {ID:3 Item:plums}",
		"NATS       received  {Item:tea Cents:450} on tour.prices.tea",
		"NSQ        received  {ID:2 Item:rice}",
		"NSQ        received all 1000",
		"NATS       answered  {ID:2 Item:rice} with {Item:rice Cents:400}",
		"NSQ        answered  {ID:2 Item:rice} with {Item:rice Cents:360}",
		"JetStream  sent 3, received 3, unsent 0",
	)
}

func TestTourWithRabbitMQ(t *testing.T) {
	chanmqtest.CheckLeaks(t)
	wantTour(t, chanmqtest.RabbitMQ(t).URL(),
		"RabbitMQ   received  {ID:4 Item:figs}",
		"RabbitMQ   sent 1, received 1, unsent 0",
	)
}
