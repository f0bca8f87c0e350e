package faultproxy_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq/internal/faultproxy"
	"github.com/chanmq/chanmq/internal/servers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// rig is a proxy whose upstream is the test itself.
type rig struct {
	*faultproxy.Proxy
	t        *testing.T
	upstream net.Listener
}

func newRig(t *testing.T) *rig {
	t.Helper()
	port, err := servers.ReservePort()
	check(t, err)
	t.Cleanup(port.Release)
	upstream, err := net.Listen("tcp", port.Addr())
	check(t, err)
	t.Cleanup(func() { upstream.Close() })
	proxy, err := faultproxy.New(port.Addr())
	check(t, err)
	t.Cleanup(proxy.Close)
	return &rig{proxy, t, upstream}
}

func (r *rig) keep(conn net.Conn, err error) net.Conn {
	r.t.Helper()
	check(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	check(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (r *rig) dial() net.Conn   { return r.keep(net.Dial("tcp", r.Addr())) }
func (r *rig) accept() net.Conn { return r.keep(r.upstream.Accept()) }

func (r *rig) link() (client, server net.Conn) { return r.dial(), r.accept() }

func (r *rig) awaitConnections(want int) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); r.Connections() != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%d links are open, want %d", r.Connections(), want)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func say(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	check(t, err)
}

func hear(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func wantSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	check(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want silence", n, err)
	}
	check(t, conn.SetReadDeadline(time.Now().Add(patience)))
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want a closed link", n, err)
	}
}

func TestPassesBytesThenTheClose(t *testing.T) {
	for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
		r := newRig(t)
		r.SetDelay(delay)
		client, server := r.link()
		r.awaitConnections(1)
		say(t, client, "hello")
		hear(t, server, "hello")
		say(t, server, "last words")
		server.Close()
		hear(t, client, "last words")
		wantClosed(t, client)
		r.awaitConnections(0) // though the client keeps its end open
	}
}

func TestCutDiscardsWhatIsHeld(t *testing.T) {
	for name, hold := range map[string]func(*rig){
		"frozen":  (*rig).Freeze,
		"delayed": func(r *rig) { r.SetDelay(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			client, server := r.link()
			hold(r)
			say(t, client, "held")
			wantSilence(t, server)
			r.Cut()
			if n := r.Connections(); n != 0 {
				t.Errorf("%d links are open after Cut", n)
			}
			r.Thaw()
			r.SetDelay(0)
			wantClosed(t, client)
			wantClosed(t, server)

			client, server = r.link()
			say(t, client, "again")
			hear(t, server, "again")
		})
	}
}

func TestFreezeHoldsBytesAndCloses(t *testing.T) {
	r := newRig(t)
	client, server := r.link()
	leaver, left := r.link()
	r.Freeze()
	r.Freeze()
	say(t, client, "up")
	say(t, server, "down")
	leaver.Close()
	late := r.dial()
	say(t, late, "late")
	for _, conn := range []net.Conn{client, server, left, late} {
		wantSilence(t, conn)
	}
	r.awaitConnections(3)

	r.Thaw()
	r.Thaw()
	hear(t, server, "up")
	hear(t, client, "down")
	wantClosed(t, left)
	hear(t, r.accept(), "late")
}

func TestAStalledLinkPushesBack(t *testing.T) {
	for name, stall := range map[string]func(*rig){"frozen": (*rig).Freeze, "unread": func(*rig) {}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			client, _ := r.link()
			stall(r)
			check(t, client.SetWriteDeadline(time.Now().Add(time.Second)))
			if n, err := client.Write(make([]byte, 128<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("wrote %d bytes, %v; want the write to block", n, err)
			}
		})
	}
}

func TestUpstreamDown(t *testing.T) {
	r := newRig(t)
	r.upstream.Close()
	wantClosed(t, r.dial())

	r.Freeze()
	client := r.dial()
	wantSilence(t, client)
	r.Thaw()
	wantClosed(t, client)
	r.awaitConnections(0)
}

func TestDelayAppliesEachWay(t *testing.T) {
	const delay = 50 * time.Millisecond
	r := newRig(t)
	client, server := r.link()
	r.SetDelay(delay)
	for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
		start := time.Now()
		say(t, way[0], "x")
		hear(t, way[1], "x")
		if took := time.Since(start); took < delay {
			t.Errorf("a byte took %v, want at least %v", took, delay)
		}
	}
}

// A proxy that slept for each of these 256 reads would outlast the test's patience.
func TestDelayKeepsThroughputAndOrder(t *testing.T) {
	r := newRig(t)
	client, server := r.link()
	sent := make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)

	r.SetDelay(500 * time.Millisecond)
	go func() {
		defer client.Close()
		_, _ = client.Write(sent[:16<<20])
		r.SetDelay(0) // what follows must not overtake
		_, _ = client.Write(sent[16<<20:])
	}()
	got, err := io.ReadAll(server)
	check(t, err)
	if !bytes.Equal(got, sent) {
		t.Fatalf("got %d bytes that differ from the %d sent", len(got), len(sent))
	}
}
