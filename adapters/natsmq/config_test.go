package natsmq_test

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/natsmq"
)

func connectorOf(url string) (adapters.Connector, error) {
	b, err := adapters.Parse(url)
	if err != nil {
		return nil, err
	}
	return b.Connector()
}

func TestURL(t *testing.T) {
	got := parse(t, "jetstream://u:p@a:1,b?replicas=3&max_messages=4&max_bytes=5&memory=true&ack_wait=6s&heartbeat=7s"+
		"&timeout=8s&subscriber_expiry=9s&domain=hub&creds=f&buffer_messages=10&buffer_bytes=11")
	want := natsmq.Config{
		Servers: []string{"nats://u:p@a:1", "nats://u:p@b"}, JetStream: true, CredentialsFile: "f", Domain: "hub",
		Streams: natsmq.Streams{Replicas: 3, MaxMessages: 4, MaxBytes: 5, Memory: true},
		AckWait: 6 * time.Second, Heartbeat: 7 * time.Second, Timeout: 8 * time.Second, SubscriberExpiry: 9 * time.Second,
		BufferMessages: 10, BufferBytes: 11,
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
	for url, server := range map[string]string{"nats://": "localhost:4222", "nats://u:p@[::1]/": "[::1]:4222", "jetstream://h:9": "h:9"} {
		equal(t, url, must(connectorOf(url))(t).Info(), adapters.Info{System: "nats", Server: server})
	}
}

func TestBadConfig(t *testing.T) {
	for url, hint := range map[string]string{
		"nats://u:s3cret@h/vhost":                "path",
		"nats://h?password=s3cret":               "unknown parameter",
		"nats://h?heartbeat=5":                   "duration",
		"nats://h?heartbeat=-1s":                 "at least",
		"nats://h?heartbeat=1s&heartbeat=2s":     "two values",
		"nats://h?tls=":                          "true or false",
		"nats://h?tls_cert=c":                    "together",
		"nats://h?replicas=3":                    "jetstream://",
		"nats://h?creds=a&nkey=b":                "not both",
		"jetstream://h?replicas=6":               "1 to 5",
		"jetstream://h?max_bytes=-1":             "negative",
		"jetstream://h?domain=a.API.STREAM.INFO": "domain",
	} {
		_, err := connectorOf(url)
		refused(t, err, adapters.ErrInvalidConfig, hint)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
	for _, c := range []natsmq.Config{
		{Servers: []string{"amqp://h"}},
		{Password: "p"},
		{JetStream: true, Existing: []natsmq.Existing{{Name: "q"}}},
		{JetStream: true, Existing: []natsmq.Existing{{Name: "q", Stream: "S", Consumer: "a b"}}},
	} {
		_, err := c.Connector()
		refused(t, err, adapters.ErrInvalidConfig)
	}
}

func TestBadAddresses(t *testing.T) {
	_, err := must(connectorOf("nats://"))(t).Check(queue)
	refused(t, err, errors.ErrUnsupported, "stores nothing", "jetstream://")
	for _, a := range []adapters.Address{
		{Kind: adapters.Queue},
		{Kind: adapters.Queue, Name: "a b"},
		{Kind: adapters.Queue, Name: "a.*"},
		{Kind: adapters.Queue, Name: strings.Repeat("x", 2049)},
		{Kind: adapters.Service, Name: "a\r\nPUB b 0"},
		{Kind: adapters.Topic, Name: ">"},
		{Kind: adapters.Topic, Name: "t", Group: "a b"},
		{Kind: adapters.Topic, Name: "t", Group: strings.Repeat("g", 256)},
	} {
		_, err := must(connectorOf("jetstream://"))(t).Check(a)
		refused(t, err, adapters.ErrInvalidName)
	}
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"", "h:1,i:2/?replicas=3", "[::1]:4222?heartbeat=1s", "h?tls_ca=%00", "h/path", "%", ":0", "h?x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if strings.Contains(rest, "s3cret") {
			return
		}
		k, err := connectorOf("jetstream://user:s3cret@" + rest)
		if err != nil && (!errors.Is(err, adapters.ErrInvalidConfig) || strings.Contains(err.Error(), "s3cret")) {
			t.Fatalf("got %v", err)
		}
		if err == nil && strings.Contains(k.Info().Server, "s3cret") {
			t.Fatalf("Info shows the password: %v", k.Info())
		}
	})
}

func TestConfigShowsNoSecret(t *testing.T) {
	for _, server := range []string{"u:s3cret@h:1", "nats://s3cret@h:1", "nats://u:s3cret/@h:1"} {
		c := natsmq.Config{Servers: []string{server}, User: "u", Password: "s3cret", Token: "s3cret"}
		var shown strings.Builder
		fmt.Fprintf(&shown, "%v %+[1]v %#[1]v %v %+[2]v %#[2]v", c, &c)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "config", c)
		if strings.Contains(shown.String(), "s3cret") {
			t.Error(shown.String())
		}
	}
	equal(t, "the text", fmt.Sprint(parse(t, "jetstream://u:p@a:1,b")), "JetStream at a:1,b:4222")
}
