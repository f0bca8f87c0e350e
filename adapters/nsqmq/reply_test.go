package nsqmq

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

var replies = adapters.Address{Kind: adapters.Inbox}

func request(from adapters.Address) adapters.Message {
	return adapters.Message{Body: []byte("ask"), ReplyTo: from.Name, CorrelationID: "1", Timeout: time.Minute}
}

func replyTo(m adapters.Message) adapters.Message {
	return adapters.Message{Name: m.ReplyTo, CorrelationID: m.CorrelationID, Body: []byte("answer")}
}

func (d daemon) hasEphemerals() bool {
	return slices.ContainsFunc(d.objects(), func(name string) bool { return strings.Contains(name, ephemeral) })
}

func TestReplyTopicsVanish(t *testing.T) {
	d := startNSQD(t)
	server := dial(t, d.config())
	requests, answers := server.receiver(quotes, 9), server.sender(replies)
	for i, late := range []string{"swept when idle", "swept at Close"} {
		proxy := d.proxy(t)
		client := dial(t, Config{NSQDs: []string{proxy.Addr()}})
		in := client.receiver(inbox(i), 0)
		client.sender(quotes).send(request(inbox(i)))
		asked := requests.expect("ask")
		answers.send(replyTo(asked))
		if m := in.expect("answer"); m.CorrelationID != "1" {
			t.Fatalf("the reply is %+v", m)
		}

		proxy.Close() // the client dies
		eventually(t, "its topic goes", func() bool { return !d.hasEphemerals() })
		answers.send(replyTo(asked))
		if i == 1 {
			check(t, answers.close())
		}
		eventually(t, "a late reply's topic is "+late, func() bool { return !d.hasEphemerals() })
	}
}

func TestSweepLeavesALiveClientAlone(t *testing.T) {
	s := dial(t, startNSQD(t).config())
	in, requests := s.receiver(inbox(1), 0), s.receiver(quotes, 1)
	s.sender(quotes).send(request(inbox(1)))
	asked := requests.expect("ask")
	for range 20 {
		answers := s.sender(replies)
		answers.send(replyTo(asked))
		check(t, answers.close())
		in.expect("answer")
	}
}

func TestRepliesGoBackTheWayTheirRequestsCame(t *testing.T) {
	a, b := startNSQD(t), startNSQD(t)
	server := dial(t, Config{NSQDs: []string{a.Addr(), b.Addr()}})
	requests := server.receiver(quotes, 9)
	var inboxes []receiver
	batch := []adapters.Message{{Name: "x\nPUB injected@" + a.Addr(), Body: []byte("nowhere")}}
	for i, d := range []daemon{a, b} {
		client := dial(t, d.config())
		inboxes = append(inboxes, client.receiver(inbox(i), 0))
		client.sender(quotes).send(request(inbox(i)))
		batch = append(batch, replyTo(requests.expect("ask")))
	}
	server.sender(replies).send(batch...)
	for _, in := range inboxes {
		in.expect("answer")
	}
}

func TestUnheardSurveysAreDiscarded(t *testing.T) {
	d := startNSQD(t)
	s := dial(t, d.config())
	poll := adapters.Address{Kind: adapters.Survey, Name: "poll"}
	out := s.sender(poll)
	out.send(slices.Repeat([]adapters.Message{request(inbox(1))}, 3000)...)
	eventually(t, "nothing is stored", func() bool {
		c := d.channel(topicOf(poll), sinkChannel)
		return c.MessageCount == 3000 && c.Depth == 0 && c.InFlightCount == 0
	})

	r := s.receiver(watched(poll), 0)
	out.send(saying("fresh"))
	r.expect("fresh")
	check(t, r.close())
	check(t, out.close())
	eventually(t, "the topic goes", func() bool { return len(d.objects()) == 0 })
}
