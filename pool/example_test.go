package pool_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/internal/servers"
	"github.com/chanmq/chanmq/pool"
)

// A pool of two NATS connections, which redials in place of nats.go.
func Example() {
	server, err := servers.StartNATS() // stands for your own
	if err != nil {
		panic(err)
	}
	defer server.Close()

	conns, err := pool.New(pool.Config[*nats.Conn]{
		Size: 2,
		Dial: func(context.Context) (*nats.Conn, error) {
			return nats.Connect("nats://"+server.Addr(), nats.NoReconnect())
		},
		Watch: func(ctx context.Context, nc *nats.Conn) error {
			closed := nc.StatusChanged(nats.CLOSED)
			if !nc.IsClosed() {
				select {
				case <-closed:
				case <-ctx.Done():
				}
			}
			return nc.LastError()
		},
		Close:     func(_ context.Context, nc *nats.Conn) error { nc.Close(); return nil },
		Permanent: func(err error) bool { return errors.Is(err, nats.ErrAuthorization) },
	})
	if err != nil {
		panic(err)
	}
	defer conns.Close()

	for range 3 {
		h, err := conns.Get(context.Background())
		if err != nil {
			panic(err)
		}
		defer conns.Put(h)
		fmt.Println(h.Conn.Publish("greetings", []byte("hello")), "live:", conns.Avail())
	}
	// Output:
	// <nil> live: 1
	// <nil> live: 2
	// <nil> live: 2
}
