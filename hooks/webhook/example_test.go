package webhook_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/chanmq/chanmq"
	_ "github.com/chanmq/chanmq/adapters/memmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/hooks/webhook"
)

func Example() {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var report webhook.Report
		if err := json.NewDecoder(r.Body).Decode(&report); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
		for _, e := range report.Entries {
			fmt.Printf("%s: %d %s on %s: %s\n", report.Title, e.Count, e.Kind, e.Name, e.Error)
		}
	}))
	defer endpoint.Close()
	ctx := context.Background()

	alerts, err := webhook.New(webhook.Config{URL: endpoint.URL, Title: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	defer alerts.Close() // runs after conn.Close, so that its events are posted too
	conn, err := chanmq.Open(ctx, "mem://", chanmq.WithHooks(alerts.Hooks()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	orders := bind.Queue[string]("orders")
	in, err := bind.Recv(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	out, err := bind.Send(ctx, conn, orders)
	if err != nil {
		log.Fatal(err)
	}
	out.C <- "tea"
	(<-in.C).Reject(errors.New("card declined"))
	// Output: billing: 1 failed on orders: card declined
}

func Example_dingTalk() {
	// This server stands in for the robot, whose URL has an access_token.
	robot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("signed:", r.URL.Query().Has("sign"))
		fmt.Fprint(w, `{"errcode":0,"errmsg":"ok"}`)
	}))
	defer robot.Close()
	robotURL, robotSecret := robot.URL+"/robot/send?access_token=example", "SECexample"

	alerts, err := webhook.New(webhook.Config{
		URL:    robotURL,
		Format: webhook.DingTalk,
		Secret: robotSecret,
		Title:  "billing alert",
	})
	if err != nil {
		log.Fatal(err)
	}
	alerts.Hooks().Event(chanmq.Event{Kind: chanmq.EventFailed, Name: "orders"}) // as a connection does
	fmt.Println("error:", alerts.Close())
	// Output:
	// signed: true
	// error: <nil>
}
