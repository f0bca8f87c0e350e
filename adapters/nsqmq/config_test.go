package nsqmq

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]Config{
		"nsq://":                                  {NSQDs: []string{"localhost"}},
		"nsq://a:1,b/":                            {NSQDs: []string{"a:1", "b"}},
		"nsq://:s%40cret@a,nsq://b":               {NSQDs: []string{"a", "b"}, Secret: "s@cret"},
		"nsq://a?tls=false&tls_server_name=x":     {NSQDs: []string{"a"}},
		"nsqlookupd://token@a?lookup_interval=1m": {Lookupds: []string{"a"}, Secret: "token", LookupInterval: time.Minute},
		"nsq://a?channel=c&compression=snappy&heartbeat=2s&msg_timeout=3s&output_buffer_timeout=1s" +
			"&max_msg_size=4&max_body_size=50&max_pending=6&list_silence=7s": {
			NSQDs: []string{"a"}, Channel: "c", Compression: Snappy, Heartbeat: 2 * time.Second, MsgTimeout: 3 * time.Second,
			OutputBufferTimeout: time.Second, MaxMsgSize: 4, MaxBodySize: 50, MaxPending: 6, ListSilence: 7 * time.Second,
		},
	} {
		if got, err := adapters.Parse(url); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", url, got, err, want)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for tail, words := range map[string]string{
		"/orders":               "has a path",
		"?chanel=x":             `unknown parameter "chanel"; use channel,`,
		"?heartbeat=5":          "heartbeat must be a duration",
		"?heartbeat=5ms":        "at least 1s",
		"?msg_timeout=5ms":      "at least 1s",
		"?list_silence=5ms":     "at least 100ms",
		"?max_msg_size=-1":      "number of bytes",
		"?max_body_size=8":      "largest body",
		"?tls=maybe":            "true or false",
		"?tls_ca=":              "some text",
		"?tls_ca=missing.pem":   "tls_ca: open missing.pem",
		"?tls_ca=doc.go":        "no PEM certificate",
		"?tls_cert=missing.pem": "tls_cert and tls_key",
		"?compression=zip":      "snappy or deflate",
		"?channel=a+b":          `channel "a b"`,
		"?channel=a&channel=b":  "two values",
		",nsq://:other@b":       "different secrets",
	} {
		b, err := adapters.Parse("nsq://:hunter2@a" + tail)
		if err == nil {
			_, err = b.Connector()
		}
		wantError(t, err, adapters.ErrInvalidConfig, words)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the secret", err)
		}
	}
}

func TestServerAddresses(t *testing.T) {
	c, err := Config{NSQDs: []string{"a", " a:4150", "[::1]", "b:1"}, Lookupds: []string{"c"}}.Connector()
	check(t, err)
	if got, want := c.Info().Server, "a:4150,[::1]:4150,b:1,c:4161"; got != want {
		t.Errorf("servers are %s, want %s", got, want)
	}
	for _, addr := range []string{"", ":1", "a:0", "a:b", "http://a:4161", "a/nodes?", "u@a"} {
		_, err := Config{Lookupds: []string{"a", addr}}.Connector()
		wantError(t, err, adapters.ErrInvalidConfig, "Lookupds[1]")
	}
}

// Messages wait at brokers under these names, so they must never change.
func TestGoldenNames(t *testing.T) {
	long := strings.Repeat("x", 63)
	for _, c := range []struct {
		address adapters.Address
		want    string
	}{
		{jobs, "jobs/chanmq jobs.chanmq.retry-b6f466852e56/chanmq"},
		{grouped(news, "audit"), "news/audit news.audit.retry-d6e29900afd8/audit"},
		{adapters.Address{Kind: adapters.Queue, Name: long}, long + "/chanmq " + long[:45] + ".retry-9094eb006b1d/chanmq"},
		{watched(news), "news/ssssssssssssssssssssssss.1#ephemeral"},
		{quotes, "quotes/chanmq"},
		{watched(adapters.Address{Kind: adapters.Survey, Name: "poll"}), "poll#ephemeral/ssssssssssssssssssssssss.1#ephemeral"},
		{inbox(7), "chanmq.reply.000000000000000000000007#ephemeral/chanmq#ephemeral"},
	} {
		var got []string
		for _, src := range newConnector(Config{Channel: "chanmq"}).sources(c.address) {
			got = append(got, src.topic+"/"+src.channel)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s is read from %s, want %s", c.address, got, c.want)
		}
	}
}

func TestRetryTopicsFitAndDiffer(t *testing.T) {
	long := strings.Repeat("x", 63)
	seen := map[string]bool{}
	for _, pair := range [][2]string{{"a.b", "c"}, {"a", "b.c"}, {long + "1", "c"}, {long + "2", "c"}, {long + "2", long}} {
		name := retryTopic(pair[0], pair[1])
		if seen[name] || !isLasting(name) {
			t.Errorf("%q is taken or invalid", name)
		}
		seen[name] = true
	}
}

func TestCheck(t *testing.T) {
	c, err := Config{}.Connector()
	check(t, err)
	named := func(kind adapters.Kind, name string) adapters.Address {
		return adapters.Address{Kind: kind, Name: name}
	}
	for a, want := range map[adapters.Address]error{
		named(adapters.Queue, strings.Repeat("x", 64)):  nil,
		named(adapters.Queue, strings.Repeat("x", 65)):  adapters.ErrInvalidName,
		named(adapters.Survey, strings.Repeat("x", 54)): nil,
		named(adapters.Survey, strings.Repeat("x", 55)): adapters.ErrInvalidName,
		named(adapters.Survey, ""):                      adapters.ErrInvalidName,
		named(adapters.Queue, ""):                       adapters.ErrInvalidName,
		named(adapters.Queue, "a\nPUB b"):               adapters.ErrInvalidName,
		named(adapters.Queue, "a.*"):                    adapters.ErrInvalidName,
		named(adapters.Topic, "a.*"):                    errors.ErrUnsupported,
		named(adapters.Topic, "a#ephemeral"):            nil,
		named(adapters.Queue, "a#ephemeral"):            errors.ErrUnsupported,
		named(adapters.Inbox, ""):                       nil,
		grouped(news, "a b"):                            adapters.ErrInvalidName,
		grouped(news, "a#ephemeral"):                    adapters.ErrInvalidName,
	} {
		if _, err := c.Check(a); !errors.Is(err, want) {
			t.Errorf("Check(%s) = %v, want %v", a, err, want)
		}
	}
}
