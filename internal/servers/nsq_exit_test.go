package servers_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/internal/servers"
)

func TestNSQDStoppedWhileDeliveringKeepsEveryMessage(t *testing.T) {
	const total = 8000
	for range 10 {
		node, err := servers.StartNSQD()
		closeLater(t, node, err)
		topic := node.Server().GetTopic("orders")
		channel := topic.GetChannel("workers")
		for range total {
			check(t, channel.PutMessage(nsqd.NewMessage(topic.GenerateID(), []byte("tea"))))
		}
		for range 4 {
			conn, err := net.Dial("tcp", node.Addr())
			check(t, err)
			t.Cleanup(func() { conn.Close() })
			_, err = io.WriteString(conn, "  V2SUB orders workers\n")
			check(t, err)
			_, err = io.ReadFull(conn, make([]byte, 10)) // the OK frame
			check(t, err)
			_, err = io.WriteString(conn, "RDY 2500\n")
			check(t, err)
		}
		// This polls faster than eventually does, so that Stop comes while deliveries are under way.
		for deadline := time.Now().Add(time.Minute); channel.Depth() == total; time.Sleep(50 * time.Microsecond) {
			if time.Now().After(deadline) {
				t.Fatal("gave up waiting until nsqd delivers")
			}
		}

		check(t, node.Stop())
		check(t, node.Start())
		if kept := node.Server().GetTopic("orders").GetChannel("workers").Depth(); kept < total {
			t.Fatalf("%d of %d messages are left", kept, total)
		}
		check(t, node.Close())
	}
}
