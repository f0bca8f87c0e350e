package httpsqs_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/httpsqs"
)

func TestURL(t *testing.T) {
	got, err := adapters.Parse("httpsqs://:p%40ss@h:9/?shared=true&timeout=2s&poll_interval=1s&max_message_size=5")
	want := httpsqs.Config{Addr: "h:9", Password: "p@ss", Timeout: 2 * time.Second, PollInterval: time.Second, MaxMessageSize: 5, Shared: true}
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for addr, want := range map[string]string{"": "localhost:1218", "h": "h:1218", "[::1]": "[::1]:1218", "[::1]:9": "[::1]:9"} {
		if c, err := (httpsqs.Config{Addr: addr}).Connector(); err != nil || c.Info().Server != want {
			t.Errorf("Addr %q: got %+v, %v; want %s", addr, c, err, want)
		}
	}
}

func TestBadConfig(t *testing.T) {
	check := func(what string, broker adapters.Broker, err error) {
		if err == nil {
			_, err = broker.Connector()
		}
		if !errors.Is(err, adapters.ErrInvalidConfig) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for _, rest := range []string{"a,b", "h/queue", "hunter2@h", "h?auth=hunter2", "h?shared=hunter2", "h?timeout=5", "h?timeout=-5s"} {
		broker, err := adapters.Parse("httpsqs://" + rest)
		check(rest, broker, err)
	}
	for _, addr := range []string{"h:0", "h:x", "httpsqs://:hunter2@h:1", "h\r\nX: y"} {
		check(addr, httpsqs.Config{Addr: addr}, nil)
	}
}

func TestPrintingHidesThePassword(t *testing.T) {
	var printed strings.Builder
	for _, cfg := range []httpsqs.Config{{Addr: "h", Password: "hunter2"}, {Addr: "httpsqs://:hunter2@h"}} {
		client, _ := httpsqs.NewClient(cfg)
		connector, _ := cfg.Connector()
		for _, v := range []any{cfg, &cfg, client, connector} {
			fmt.Fprintf(&printed, "%v %+[1]v %#[1]v\n", v)
		}
		slog.New(slog.NewJSONHandler(&printed, nil)).Info("opening", "config", cfg)
	}
	if text := printed.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "h:1218") {
		t.Errorf("printed %s", text)
	}
}

func TestCheck(t *testing.T) {
	connector, err := httpsqs.Config{}.Connector()
	if err != nil {
		t.Fatal(err)
	}
	for a, want := range map[adapters.Address]error{
		{Kind: adapters.Queue, Name: strings.Repeat("n", 241)}: nil,
		{Kind: adapters.Queue, Name: strings.Repeat("n", 242)}: adapters.ErrInvalidName,
		{Kind: adapters.Queue, Name: "a~chanmq.held"}:          adapters.ErrInvalidName,
		{Kind: adapters.Service, Name: "a\r\nb"}:               adapters.ErrInvalidName,
		{Kind: adapters.Topic, Name: "a"}:                      errors.ErrUnsupported,
		{Kind: adapters.Topic, Name: "a", Group: "g"}:          errors.ErrUnsupported,
		{Kind: adapters.Survey, Name: "a"}:                     errors.ErrUnsupported,
	} {
		if _, err := connector.Check(a); !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", a, err, want)
		}
	}
}
