package natsmq

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

func TestGoldenNames(t *testing.T) {
	for a, want := range map[adapters.Address]string{
		{Kind: adapters.Queue, Name: "orders"}:                       "chanmq_queue_orders chanmq_queue_orders",
		{Kind: adapters.Queue, Name: "failure.orders"}:               "chanmq_queue_failure-orders_3d3ea603186e9820d843ea2f chanmq_queue_failure-orders_3d3ea603186e9820d843ea2f",
		{Kind: adapters.Topic, Name: "prices", Group: "audit-2"}:     "chanmq_topic_prices chanmq_group_audit-2_prices",
		{Kind: adapters.Topic, Name: "prices.*", Group: "audit"}:     "chanmq_topic_prices chanmq_group_audit_prices--_8b571cf79c2bda2519aa1ae4",
		{Kind: adapters.Topic, Name: "prices.eu", Subscriber: "a1b"}: "chanmq_topic_prices chanmq_subscriber_a1b",
	} {
		if got := streamName(a) + " " + consumerName(a); got != want {
			t.Errorf("%v has the names %s, want %s", a, got, want)
		}
	}
	if got, want := groupMark(adapters.Address{Name: "prices.*", Group: "audit"}), "audit prices.*"; got != want || headerOnly != "Chanmq-Only-For" {
		t.Errorf("a group's header is %s: %s", headerOnly, got)
	}
}

func FuzzNamesAreDistinct(f *testing.F) {
	long := strings.Repeat("x", 100)
	for _, seed := range [][4]string{
		{"g", "a.b", "g", "a-b"}, {"g", "a.b", "g", "a_b"}, {"g", "A", "g", "a"}, {"a_b", "c", "a", "b_c"},
		{"g", "a.*", "g", "a.>"}, {"g", long + "1", "g", long + "2"}, {"é", "t", "è", "t"},
	} {
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	f.Fuzz(func(t *testing.T, group1, name1, group2, name2 string) {
		if errors.Join(checkGroup(group1), checkGroup(group2), checkSubject(name1), checkSubject(name2)) != nil {
			return
		}
		a, b := assetName("group", group1, name1), assetName("group", group2, name2)
		if same := group1 == group2 && name1 == name2; strings.EqualFold(a, b) != same || !validAsset(a) {
			t.Fatalf("the names are %q and %q", a, b)
		}
	})
}

func FuzzHeaderRoundTrip(f *testing.F) {
	for _, text := range []string{
		"", "Plain", " padded ", "a\r\nNats-Rollup: all", "Status", "nats-msg-id", headerOnly, headerServiceError, adapters.HeaderError,
		escapedKey + "x", escapedValue + "x", "100%", "a:b", "\xff\x00", "héllo", "id@t", "\tx",
	} {
		f.Add(text, text, text, false, false)
		f.Add(text, "v", "id", true, true)
	}
	f.Fuzz(func(t *testing.T, key, value, id string, reply, scoped bool) {
		wireKey, wireID := encodeKey(key, reply, true), encodeID(id, "t")
		if scoped {
			wireID += idScope + "t"
		}
		if strings.ContainsFunc(wireKey, notInKey) || serversOwn(wireKey) && !reply || !plainText(encodeValue(value)+wireID) {
			t.Fatalf("%q: %q is not safe on the wire", wireKey, encodeValue(value))
		}
		header, err := nats.DecodeHeadersMsg(fmt.Appendf(nil, "NATS/1.0\r\n%s: %s\r\n%s: %s\r\n\r\n",
			wireKey, strings.Trim(encodeValue(value), " \t"), headerID, strings.Trim(wireID, " \t")))
		got := adapters.Message{Name: "t"}
		decodeHeader(&got, header, reply)
		if err != nil || got.ID != id || !maps.Equal(got.Header, map[string]string{key: value}) || status(&nats.Msg{Header: header}) != "" {
			t.Fatalf("got ID %q, header %q, error %v", got.ID, got.Header, err)
		}
	})
}

func TestParseDelivery(t *testing.T) {
	for reply, prefix := range map[string]string{
		"$JS.ACK.S.C.2.30.4.500.6":            "$JS.ACK.S.C.",
		"$JS.ACK._.hash.S.C.2.30.4.500.6":     "$JS.ACK._.hash.S.C.",
		"$JS.ACK.hub.hash.S.C.2.30.4.500.6.x": "$JS.ACK.hub.hash.S.C.",
	} {
		if got, ok := parseDelivery(reply); !ok || got != (delivery{prefix, 2, 30, 500}) {
			t.Errorf("%s gave %+v, %v", reply, got, ok)
		}
	}
}

func FuzzReplySubjects(f *testing.F) {
	for _, seed := range []string{
		"", ".", "$JS.ACK.S.C.2.30.4.500.6", "$JS.ACK.S.C.x.30.4.500.6", "$JS.ACK........", "a.b.1.2.3.4.5",
		"_INBOX.a.b.ttl-30000", ".ttl-", "ttl-1", "a.ttl--1", "a.ttl-8796093022207", "a.ttl-99999999999999999999",
	} {
		f.Add(seed, int64(time.Second+1))
	}
	f.Add("", int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, reply string, ns int64) {
		if d, ok := parseDelivery(reply); ok && (!strings.HasPrefix(reply, d.prefix) || !strings.HasPrefix(d.prefix, "$JS.ACK.")) {
			t.Fatalf("the prefix is %q", d.prefix)
		}
		if left := timeLeft(reply, 0); left < 0 {
			t.Fatalf("a request that just arrived has %v left", left)
		}
		timeout := time.Duration(ns)
		left := timeLeft(replySubject(new(arena), "_INBOX.", &adapters.Message{ReplyTo: "i", CorrelationID: "c", Timeout: timeout}), 0)
		if timeout >= 0 && timeout < 1<<62 && (left < timeout || left-timeout >= time.Millisecond) {
			t.Fatalf("a time-out of %v arrived as %v", timeout, left)
		}
	})
}

func FuzzParsePubAck(f *testing.F) {
	for _, seed := range []string{
		`{"stream":"S","seq":12}`, `{"stream":"S", "seq":12}`, `{"stream":"S","domain":"d","seq":1,"duplicate": true}`, `{"stream":"}`,
		`{"error":{"code":503,"err_code":10077,"description":"maximum messages exceeded"},"stream":"S","seq":0}`,
		`{"stream":"S","seq":}`, `{"stream":"S","seq":99999999999999999999}`, `{"stream":""}`, `{"error":{}}`, `null`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		seq, refusal, ok := parsePubAck(data)
		ackingStream(data)
		var want struct {
			Stream string
			Seq    *uint64
			Error  *apiError
		}
		if json.Unmarshal(data, &want) != nil {
			return
		}
		failed := want.Error != nil && want.Error.Code != 0
		stored := !failed && want.Stream != "" && want.Seq != nil
		if ok != (failed || stored) || (refusal != nil) != failed || stored && seq != *want.Seq {
			t.Fatalf("got %d, %v, %v", seq, refusal, ok)
		}
	})
}

func FuzzParseDenial(f *testing.F) {
	f.Add("orders", "", true)
	f.Add(`a"b\`, `q" to "`, false)
	f.Add("é.\x00", "g", false)
	f.Fuzz(func(t *testing.T, name, queue string, publish bool) {
		parseDenial(fmt.Errorf("%w: %s", nats.ErrPermissionViolation, name))
		text := fmt.Sprintf("Subscription to %q using queue %q", name, queue)
		if publish {
			text, queue = fmt.Sprintf("Publish to %q", name), ""
		}
		d, ok := parseDenial(fmt.Errorf("%w: Permissions Violation for %s", nats.ErrPermissionViolation, text))
		if ok != (name != "") || d.subject != name || d.queue != queue || d.publish != publish || !errors.Is(d.err, adapters.ErrDenied) {
			t.Fatalf("got %+v, %v", d, ok)
		}
	})
}

func FuzzWithSubject(f *testing.F) {
	f.Add("a.b", "a.*", "a.c")
	f.Add("a.*.x", "a.y.*", "a.y.x")
	f.Add("a.>", "a", "a")
	f.Add("a.*", "a.>", "a.b.c")
	f.Fuzz(func(t *testing.T, old, added, name string) {
		if errors.Join(subject.Check(old), subject.Check(added), subject.Check(name)) != nil || subject.Wild(name) {
			return
		}
		inOld, inAdded := subject.Match(old, name), subject.Match(added, name)
		subjects, err := withSubject([]string{old}, added)
		if err != nil {
			return
		}
		captures := 0
		for _, s := range subjects {
			if subject.Match(s, name) {
				captures++
			}
		}
		if captures > 1 || captures == 1 != (inOld || inAdded) {
			t.Fatalf("%q capture %q %d times", subjects, name, captures)
		}
	})
}
