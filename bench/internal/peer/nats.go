package peer

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/bench/internal/trial"
)

func connectNATS(t *trial.T) *nats.Conn {
	conn, err := nats.Connect(t.URL, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.Fail(err) }))
	t.Must(err)
	t.Defer(conn.Close)
	return conn
}

// An Encoding turns values into bytes and back.
type Encoding[T any] struct {
	Encode func(T) ([]byte, error)
	Decode func([]byte) (T, error)
}

// natsEncoder fits an Encoding to nats.go's untyped interface.
type natsEncoder[T any] struct{ encoding Encoding[T] }

func (e natsEncoder[T]) Encode(_ string, v any) ([]byte, error) { return e.encoding.Encode(v.(T)) }

func (e natsEncoder[T]) Decode(_ string, data []byte, into any) (err error) {
	*into.(*T), err = e.encoding.Decode(data)
	return err
}

// EncodedConn binds nats.go's own typed channels, with buffers, to a subject.
//
//nolint:staticcheck // It is deprecated, and still the nearest thing to chanmq.
func EncodedConn[T any](t *trial.T, subject string, e Encoding[T], receive func(T)) chan<- T {
	const buffer = 1024
	out, in := make(chan T, buffer), make(chan T, buffer)
	sending := &nats.EncodedConn{Conn: connectNATS(t), Enc: natsEncoder[T]{e}}
	receiving := &nats.EncodedConn{Conn: connectNATS(t), Enc: natsEncoder[T]{e}}
	_, err := receiving.BindRecvChan(subject, in)
	t.Must(err)
	t.Must(receiving.Flush())
	t.Must(sending.BindSendChan(subject, out))
	go func() {
		for v := range in {
			receive(v)
		}
	}()
	t.Defer(func() {
		close(out)
		close(in) // nats.go expects this, and recovers if it was sending
	})
	return out
}

// NATSRequest is nats.go's Request and Respond.
func NATSRequest(t *trial.T, subject string, respond func([]byte) []byte) func([]byte) ([]byte, error) {
	client, server := connectNATS(t), connectNATS(t)
	_, err := server.QueueSubscribe(subject, "responders", func(m *nats.Msg) { t.Fail(m.Respond(respond(m.Data))) })
	t.Must(err)
	t.Must(server.Flush())
	return func(request []byte) ([]byte, error) {
		reply, err := client.Request(subject, request, 10*time.Second)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}
