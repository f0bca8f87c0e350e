package peer

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

// GoNSQ is go-nsq's Producer.Publish and Consumer.
func GoNSQ(t *trial.T, topic string, receive func([]byte)) func([]byte) error {
	client, err := hand.NSQConsumer(t.Context(), hand.Options{URL: t.URL, Lone: t.Pause > 0, Fail: t.Fail})
	t.Must(err)
	t.Defer(client.Close)
	stop, err := client.Consume(topic, hand.Handler{Each: func(m hand.Message) error {
		receive(m.Body)
		return nil
	}})
	t.Must(err)
	t.Defer(stop)
	producer, err := client.Producer(topic)
	t.Must(err)
	return func(body []byte) error { return producer.Publish(hand.Message{Body: body}) }
}

// HTTPLoop is a loop of puts and a loop of gets on net/http, with keep-alive.
// It does less than chanmq: a get removes the message before it is handled.
func HTTPLoop(t *trial.T, queue string, receive func([]byte)) func([]byte) error {
	host, password, err := hand.SplitHTTPSQS(t.URL)
	t.Must(err)
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	t.Defer(client.CloseIdleConnections)
	base := "http://" + host + "/?" + url.Values{"name": {queue}, "auth": {password}}.Encode() + "&opt="

	// A reply with no position is an empty queue, or a refusal.
	post := func(opt string, body []byte) (reply []byte, hasPosition bool, err error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, base+opt, bytes.NewReader(body))
		if err != nil {
			return nil, false, err
		}
		response, err := client.Transport.RoundTrip(request) // unlike Do, its errors do not quote the password
		if err != nil {
			return nil, false, err
		}
		defer response.Body.Close()
		reply, err = io.ReadAll(response.Body)
		return reply, response.Header.Get("Pos") != "", err
	}
	t.Go(func() {
		for {
			body, found, err := post("get", nil)
			t.Must(err)
			if found {
				receive(body)
			} else if t.Pause == 0 {
				time.Sleep(time.Millisecond) // leaves the server to the sender
			}
		}
	})
	return func(body []byte) error {
		reply, stored, err := post("put", body)
		if err == nil && !stored {
			return fmt.Errorf("put: %.40s", reply)
		}
		return err
	}
}
