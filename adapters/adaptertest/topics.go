package adaptertest

import (
	"context"
	"strconv"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
)

// Who gets a copy.
var topicTests = []test{
	{quick, sharing, receiversShareTheWork},
	{quick, topics | groups, everyReceiverAndGroupGetsACopy},
	{quick, topics, topicReceiverStartsAtThePresent},
	{quick, queues | topics, queueAndTopicOfDifferentNamesStayApart},
	{quick, wildcards, wildcardsMatchAsInNATS},
	{quick, wildcards, wildcardBindsAfterAConcreteName},
	{quick, wildcards | groups, routeNamesEachValue},
	{quick, wildcards, badConcreteNameCostsNoOther},
}

func receiversShareTheWork(e *env) {
	const n = 200
	e.onKinds(queues, groups, func(e *env, address bind.Address[int]) {
		var (
			got    tally
			shares [2]tally
		)
		// A quick receiver may rightly take everything, so neither gets past its
		// first message until the other has one.
		bothBusy := make(chan struct{})
		for i := range shares {
			r := recv(e, e.connect(), address)
			async(func() error {
				return r.Each(1, func(ctx context.Context, m *bind.Msg[int]) error {
					shares[i].add(m.Value)
					select {
					case <-bothBusy:
					case <-e.ctx.Done():
					}
					return got.handle(ctx, m)
				})
			})
		}
		e.fill(address, 0, n)
		e.eventually("both receivers to be given work", func() bool {
			return shares[0].distinct() > 0 && shares[1].distinct() > 0
		})
		close(bothBusy)
		e.expectAllOnce(&got, 0, n)
	})
}

func everyReceiverAndGroupGetsACopy(e *env) {
	const n = 100
	topic, c := bind.Topic[int](newName()), e.connect()
	copies := []*tally{
		consume(recv(e, c, topic)),
		consume(recv(e, c, topic)),
		consume(recv(e, c, topic.Group("a")), recv(e, e.connect(), topic.Group("a"))),
		consume(recv(e, c, topic.Group("b"))),
	}
	e.fill(topic, 0, n/2)
	e.fill(topic.Group("a"), n/2, n) // sending to a group's address sends to its topic
	for _, got := range copies {
		e.expectAllOnce(got, 0, n)
	}
}

func topicReceiverStartsAtThePresent(e *env) {
	topic := bind.Topic[int](newName())
	c, first, s := ends(e, topic)
	e.sendRange(s, 0, 10)
	e.expectInOrder(first, 0, 10)
	second := recv(e, c, topic)
	e.sendRange(s, 10, 20)
	e.expectInOrder(second, 10, 20)
}

func queueAndTopicOfDifferentNamesStayApart(e *env) {
	name := newName()
	_, fromQueue, toQueue := ends(e, bind.Queue[int](name+".jobs"))
	_, fromTopic, toTopic := ends(e, bind.Topic[int](name+".news"))
	e.sendRange(toQueue, 0, 5)
	e.sendRange(toTopic, 5, 10)
	e.sendRange(toQueue, 5, 6)
	e.expectInOrder(fromQueue, 0, 6)
	e.expectInOrder(fromTopic, 5, 10)
}

func wildcardsMatchAsInNATS(e *env) {
	stem, c := newName(), e.connect()
	names := []string{".a", ".b", ".a.x", ".b.x", ".a.x.y", ".#", ""}
	cases := []struct {
		pattern string
		want    []int
	}{
		{".>", []int{0, 1, 2, 3, 4, 5}},
		{".*", []int{0, 1, 5}},
		{".*.x", []int{2, 3}},
		{".a.>", []int{2, 4}},
		{".a", []int{0}},
	}
	var receivers []*bind.Receiver[int]
	for _, tc := range cases {
		receivers = append(receivers, recv(e, c, bind.Topic[int](stem+tc.pattern)))
	}
	s := send(e, c, bind.Topic[int](stem+".>"))
	for n, name := range names[:len(names)-1] {
		e.ok(s.Publish(e.ctx, n, bind.WithName(stem+name)))
	}
	e.ok(send(e, c, bind.Topic[int](stem)).Publish(e.ctx, len(names)-1)) // > stands for at least one token
	for i, tc := range cases {
		for _, n := range tc.want {
			m := e.take(receivers[i], n)
			equal(e, "Name", m.Name, stem+names[n])
			m.Ack()
		}
	}
	for _, r := range receivers {
		silent(e, r.C, moment/5)
	}
}

func wildcardBindsAfterAConcreteName(e *env) {
	stem := newName()
	c, narrow, s := ends(e, bind.Topic[int](stem+".a"))
	wide := recv(e, c, bind.Topic[int](stem+".*"))
	e.sendRange(s, 0, 1)
	e.fill(bind.Topic[int](stem+".b"), 1, 2)
	e.expectInOrder(narrow, 0, 1)
	e.expectInOrder(wide, 0, 2)
	silent(e, narrow.C, moment)
}

func routeNamesEachValue(e *env) {
	stem := newName()
	route := func(n int) string { return stem + "." + strconv.Itoa(n%3) }
	c, all, s := ends(e, bind.Topic[int](stem+".*").Route(route).Group("g"))
	ones := recv(e, c, bind.Topic[int](stem+".1"))
	e.sendRange(s, 0, 30)
	for n := range 30 {
		m := e.take(all, n)
		equal(e, "Name", m.Name, route(n))
		m.Ack()
		if n%3 == 1 {
			e.take(ones, n).Ack()
		}
	}
}

func badConcreteNameCostsNoOther(e *env) {
	stem := newName()
	names := []string{stem + ".first", "elsewhere.a", stem + ".*", stem + ".a b", stem + ".a\r\nPING", "", stem + ".last"}
	c, r, s := ends(e, bind.Topic[int](stem+".*").Route(func(n int) string { return names[n] }))
	for n := range names {
		put(e, s.C, n)
	}
	back := unsent[int](e, s.Flush(e.ctx))
	equal(e, "values handed back", len(back), len(names)-2)
	for _, u := range back {
		e.wantErr(u.Err, chanmq.ErrInvalidName)
	}
	e.take(r, 0).Ack()
	e.take(r, len(names)-1).Ack()
	e.expectUnharmed(c)
}
