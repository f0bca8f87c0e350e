package rabbitmq

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

func group(topic, name string) adapters.Address {
	return adapters.Address{Kind: adapters.Topic, Name: topic, Group: name}
}

// Messages wait under these names, so a change would strand them.
func TestGoldenNames(t *testing.T) {
	c, other := parse(t, "amqp://h").cfg, parse(t, "amqp://h?exchange=shop.events").cfg
	for _, pair := range [][2]string{
		{c.lastingQueue(group("prices.*", "billing")), "chanmq.group.billing.prices.*"},
		{c.lastingQueue(group("a", "b.c@d%")), "chanmq.group.b%2Ec%40d%25.a"},
		{other.lastingQueue(group("a", "g")), "chanmq.group.g@shop%2Eevents.a"},
		{c.Exchange.bindingKey("a.*.#.b#.>"), "a.*.<#>.b#.*.#"},
		{c.delayQueue(band(4000), "orders"), "chanmq.delay.4550ms.orders"},
		{c.delayQueue(band(20_000), "orders"), "chanmq.delay.21150ms.orders"},
		{c.delayQueue(100, strings.Repeat("q", 255))[215:], "qqq~cfeaa8d01a3853324456e7e9ef9ffc88"},
		{c.topicDelay(band(1), "amq.topic"), "chanmq.topic-delay.100ms.amq.topic"},
		{c.topicDue("amq.topic"), "chanmq.topic-due.amq.topic"},
		{temporaryQueue(adapters.Address{Kind: adapters.Inbox, Name: "abc"}), "chanmq.inbox.abc"},
		{
			fmt.Sprint(waitingRoom("e").arguments()),
			"map[x-dead-letter-exchange:e x-dead-letter-strategy:at-least-once x-delivery-limit:2147483647 x-overflow:reject-publish x-queue-type:quorum]",
		},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %s, want %s", pair[0], pair[1])
		}
	}
}

func TestGroupQueuesNeverCollide(t *testing.T) {
	pieces := []string{"", "a", ".", "@", "%", "%2E", "%40"}
	var texts []string
	for _, first := range pieces[1:] {
		for _, second := range pieces {
			texts = append(texts, first+second, first+second+"a")
		}
	}
	seen := map[string][3]string{}
	for _, exchange := range []string{defaultExchange, "a", "a.a"} {
		c := Config{Exchange: Exchange{Name: exchange}}
		for _, topic := range texts {
			for _, name := range texts {
				queue, owner := c.lastingQueue(group(topic, name)), [3]string{exchange, topic, name}
				if other, taken := seen[queue]; taken && other != owner {
					t.Fatalf("%q and %q share %s", other, owner, queue)
				}
				seen[queue] = owner
			}
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	c := parse(t, "amqp://h?queue_type=quorum")
	for _, a := range []adapters.Address{
		{Kind: adapters.Queue},
		{Kind: adapters.Queue, Name: "amq.mine"},
		{Kind: adapters.Queue, Name: "a\r\nb"},
		{Kind: adapters.Queue, Name: "\xff"},
		{Kind: adapters.Queue, Name: strings.Repeat("q", 252)},
		{Kind: adapters.Service, Name: strings.Repeat("é", 100)},
		{Kind: adapters.Survey, Name: "a..b"},
		{Kind: adapters.Topic, Name: strings.Repeat("t", 253) + ".>"},
		group("t", strings.Repeat("g", 250)),
		group("t", "a\nb"),
	} {
		if _, err := c.Check(a); !errors.Is(err, adapters.ErrInvalidName) {
			t.Errorf("%v: got %v, want ErrInvalidName", a, err)
		}
	}
	if _, err := c.Check(adapters.Address{Kind: adapters.Service, Name: "a.*"}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a wildcard service: got %v, want ErrUnsupported", err)
	}
}

func TestBandsAreFewAndNarrow(t *testing.T) {
	bands, inADay := 0, 0
	for shortest := int64(1); shortest <= maxTTL; shortest = band(shortest) + 1 {
		if late := band(shortest) - shortest; late > max(750, shortest*8/100) {
			t.Errorf("a delay of %d ms may be %d ms late", shortest, late)
		}
		if bands++; shortest <= ttl(24*time.Hour) {
			inADay++
		}
	}
	if inADay != 135 || bands != 185 {
		t.Errorf("got %d bands up to a day and %d in all", inADay, bands)
	}
}
