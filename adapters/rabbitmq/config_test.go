package rabbitmq

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
)

func parse(t *testing.T, url string) *connector {
	t.Helper()
	broker, err := adapters.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	c, err := broker.Connector()
	if err != nil {
		t.Fatal(err)
	}
	return c.(*connector)
}

func TestURLNodes(t *testing.T) {
	for url, want := range map[string]string{
		"amqp://":                         "[{localhost localhost:5672 guest guest /}]",
		"amqp://?heartbeat=5":             "[{localhost localhost:5672 guest guest /}]",
		"amqp:///v":                       "[{localhost localhost:5672 guest guest v}]",
		" AMQPS://h/ ":                    "[{h h:5671 guest guest /}]",
		"amqp://u:p%2C%40@[::1]:1/%2F":    "[{::1 [::1]:1 u p,@ /}]",
		"amqp://u:@a,b:2/x%2Fy":           "[{a a:5672 u  x/y} {b b:2 u  x/y}]",
		"amqp://u:1@a/v, amqp://w:2@b/v?": "[{a a:5672 u 1 v} {b b:5672 w 2 v}]",
	} {
		if got := fmt.Sprint(parse(t, url).nodes); got != want {
			t.Errorf("%q: got %s, want %s", url, got, want)
		}
	}
}

func TestURLQuery(t *testing.T) {
	c := parse(t, "amqps://h?heartbeat=3&connection_timeout=250&prefetch=7&queue_type=quorum"+
		"&exchange=e&exchange_type=fanout&auth_mechanism=EXTERNAL&server_name_indication=n").cfg
	got := fmt.Sprintln(c.Heartbeat, c.DialTimeout, c.Prefetch, c.Queue.Quorum, c.Exchange.Name, c.Exchange.Kind, c.ExternalAuth, c.TLS.ServerName)
	if want := "3s 250ms 7 true e fanout true n\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadConfig(t *testing.T) {
	const url = "amqp://u:hunter2@h"
	secure := strings.Replace(url, "amqp", "amqps", 1)
	for want, cfg := range map[string]Config{
		"begin with a scheme":     {},
		"amqp:// or amqps://":     {URL: "nats://h"},
		"unknown URL parameter":   {URL: url + "?hartbeat=1"},
		"whole number":            {URL: url + "?heartbeat=soon"},
		"classic or quorum":       {URL: url + "?queue_type=lazy"},
		"different virtual hosts": {URL: url + "/a," + url + "/b"},
		"virtual host's name":     {URL: url + "/" + strings.Repeat("v", 256)},
		"use amqps://":            {URL: url, TLS: &tls.Config{}},
		"cacertfile":              {URL: secure + "?cacertfile=missing.pem"},
		"certfile and keyfile":    {URL: secure + "?keyfile=missing.pem"},
		"heartbeat must be":       {URL: url, Heartbeat: time.Millisecond},
		"prefetch must be":        {URL: url, Prefetch: 70000},
		"cannot be negative":      {URL: url, MaxMessageSize: -1},
		"exchange's name":         {URL: url, Exchange: Exchange{Kind: "fanout"}},
		"exchange's arguments":    {URL: url, Exchange: Exchange{BindArgs: amqp.Table{"k": struct{}{}}}},
		"cannot be Transient":     {URL: url, Queue: Queue{Quorum: true, Transient: true}},
		"streams":                 {URL: url, Queues: map[string]Queue{"q": {Args: amqp.Table{"x-queue-type": "stream"}}}},
		"queue's arguments":       {URL: url, Queue: Queue{Args: amqp.Table{strings.Repeat("k", 256): 1}}},
	} {
		_, err := cfg.Connector()
		if text := fmt.Sprintf("%v %v %+[2]v %#[2]v", err, cfg); !errors.Is(err, adapters.ErrInvalidConfig) || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %s; want ErrInvalidConfig about %q, and no password", text, want)
		}
	}
}

func TestQueueArguments(t *testing.T) {
	cfg := Config{
		Queue:  Queue{Quorum: true, Args: amqp.Table{"x-max-length": 5}},
		Queues: map[string]Queue{"ring": {Args: amqp.Table{"x-max-length": 5, "x-overflow": "drop-head"}}},
	}
	for name, want := range map[string]string{
		"q":         "map[x-delivery-limit:2147483647 x-max-length:5 x-overflow:reject-publish x-queue-type:quorum]",
		"failure.q": "map[x-delivery-limit:2147483647 x-queue-type:quorum]",
		"ring":      "map[x-max-length:5 x-overflow:drop-head]",
	} {
		if got := fmt.Sprint(cfg.queue(name).arguments()); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
