package rabbitmq_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/internal/servers"
)

// refusedDial returns why a dial fails, which must not show the password.
func (h *host) refusedDial(cfg rabbitmq.Config) error {
	h.Helper()
	conn, err := must(cfg.Connector())(h).Dial(h.ctx, func(adapters.Notice) {})
	if err == nil {
		check(h, conn.Close(h.ctx))
		h.Fatalf("%v let us in", cfg)
	}
	if strings.Contains(err.Error(), "hunter2") {
		h.Errorf("the error shows the password: %v", err)
	}
	return err
}

func testRefusedLogins(h *host) {
	user := h.addUser(".*", ".*", ".*")
	for _, u := range []string{
		h.url("guest:hunter2", h.node.Addr()),
		h.url("nobody:hunter2", h.node.Addr()),
		h.url(user, h.node.Addr()) + "-missing",
		"amqp://" + user + "@" + h.node.Addr(), // no permission in /
	} {
		wantError(h, h.refusedDial(rabbitmq.Config{URL: u}), adapters.ErrDenied)
	}
}

// lossyConn hangs up in place of its nth write.
type lossyConn struct {
	net.Conn
	writes int
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if c.writes--; c.writes < 0 {
		return len(p), c.Close()
	}
	return c.Conn.Write(p)
}

func testLinkLostDuringLoginIsAnOutage(h *host) {
	for writes := range 3 { // the protocol header, the password, the virtual host
		h.cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &lossyConn{conn, writes}, err
		}
		if err := h.refusedDial(h.cfg); adapters.Permanent(err) {
			h.Errorf("after %d writes: %v is permanent", writes, err)
		}
	}
}

func testSeveralURLs(h *host) {
	dead := must(servers.ReservePort())(h)
	defer dead.Release()
	h.cfg.URL = h.url("guest:guest", dead.Addr()+","+h.node.Addr())
	check(h, h.dial().conn.Ping(h.ctx))

	// The live node is left out here, as it might miss so short a limit too.
	silent := must(net.Listen("tcp", "127.0.0.1:0"))(h)
	defer silent.Close()
	h.cfg.URL = h.url("guest:guest", silent.Addr().String()+","+dead.Addr())
	h.cfg.DialTimeout = time.Second
	if err := h.refusedDial(h.cfg); adapters.Permanent(err) || !strings.Contains(err.Error(), dead.Addr()) {
		h.Errorf("got %v, want the outage of the node after the silent one", err)
	}
}

func testReadOnlyUser(h *host) {
	admin := h.dial()
	group := topic("t", "g")
	admin.send(queue("q"), numbered("q", 3)...)
	admin.send(group, numbered("t", 1)...)
	admin.send(queue("secret"), numbered("secret", 1)...)

	h.cfg.URL = h.url(h.addUser("", "", "^(q|missing|chanmq.group.*)$"), h.node.Addr())
	s := h.dial()
	b, seen := s.walk("q")
	equal(h, "messages browsed", len(seen), 3)
	check(h, b.Close(h.ctx))
	inOrder(h, s.subscribe(group, 1).read(1), 0)
	r := s.subscribe(queue("q"), 1)

	for _, a := range []adapters.Address{queue("secret"), queue("missing"), topic("t", "")} {
		_, err := s.conn.Subscribe(h.ctx, a)
		wantError(h, err, adapters.ErrDenied)
	}
	wantError(h, s.publish(queue("q"), numbered("q", 1)), adapters.ErrDenied)

	r.resize(3)
	got := r.read(3)
	inOrder(h, got, 0)
	r.settle(adapters.Ack, got...)
	check(h, r.Close(h.ctx))
}

func testReadOnlyUserIsWarnedOfDeliveryLimit(h *host) {
	h.declare("q", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": 20})
	h.put("", "q", amqp.Publishing{})
	h.cfg.URL = h.url(h.addUser("", "", ".*"), h.node.Addr())
	r := h.dial().subscribe(queue("q"), 1)
	for range 17 {
		r.settle(adapters.Release, r.read(1)...)
	}
	notice := next(h, r.notices)
	equal(h, "the notice", notice.Kind, adapters.Warning)
	wantError(h, notice.Err, adapters.ErrDenied)
}

func testDocumentedPermissionsSuffice(h *host) {
	h.declare("q", nil)
	as := func(configure, write, read string) *session {
		h.cfg.URL = h.url(h.addUser(configure, write, read), h.node.Addr())
		return h.dial()
	}
	const ours = "^chanmq[.]"
	plain, group := as("", "", "^q$").subscribe(queue("q"), 5), as(ours, ours, ours+"|^amq.topic$").subscribe(topic("t", "g"), 5)

	as("", "^amq.default$", "").send(queue("q"), numbered("q", 1)...)
	as(ours, "^amq.default$", ours).send(queue("q"), delayed("q", "1", time.Millisecond))
	inOrder(h, plain.read(2), 0)

	as("", "^amq.topic$", "").send(topic("t", ""), numbered("t", 1)...)
	as(ours, "^amq.default$", ours).send(topic("t", "g"), delayed("t", "1", time.Millisecond))
	inOrder(h, group.read(2), 0)
	as(ours, ours+"|^amq.topic$", ours).send(topic("t", ""), delayed("t", "2", time.Millisecond))
	inOrder(h, group.read(1), 2)
}

func testStreamIsRefused(h *host) {
	h.declare("q", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeStream})
	_, err := h.dial().conn.Subscribe(h.ctx, queue("q"))
	wantError(h, err, adapters.ErrRefused)
}

func testUnknownKindOfExchange(h *host) {
	h.cfg.Exchange = rabbitmq.Exchange{Name: "e", Kind: "x-none"}
	_, err := h.dial().conn.Publisher(h.ctx, topic("t", ""))
	wantError(h, err, adapters.ErrRefused)
}

func testBadQueueArgument(h *host) {
	h.cfg.Queue.Args = amqp.Table{amqp.QueueMaxLenArg: "ten"}
	_, err := h.dial().conn.Publisher(h.ctx, queue("q"))
	wantError(h, err, adapters.ErrRefused)
}

func testSetupFailure(h *host) {
	h.cfg.Setup = func(*amqp.Channel) error { return io.ErrUnexpectedEOF }
	if err := h.refusedDial(h.cfg); !adapters.Permanent(err) || !errors.Is(err, io.ErrUnexpectedEOF) {
		h.Errorf("got %v, want Setup's error, made permanent", err)
	}
}

// testTLS needs a listener that demands a client certificate.
func testTLS(h *host, address string, certs *servers.Certs) {
	secure := "amqps://guest:guest@" + address + "/" + h.vhost
	wrongName := certs.MutualTLS()
	wrongName.ServerName = "other.invalid"
	// Without a certificate, the broker's alert races with our first write.
	for _, settings := range append(slices.Repeat([]*tls.Config{certs.ClientTLS()}, 100), nil, wrongName) {
		wantError(h, h.refusedDial(rabbitmq.Config{URL: secure, TLS: settings}), adapters.ErrDenied)
	}
	wantError(h, h.refusedDial(rabbitmq.Config{URL: "amqps://" + h.node.Addr()}), adapters.ErrInvalidConfig)
	wantError(h, h.refusedDial(rabbitmq.Config{URL: "amqp://" + address}), adapters.ErrInvalidConfig)

	h.eval(`rabbit_auth_backend_internal:add_user(<<"client">>, <<"unused">>, <<"guest">>),
		rabbit_auth_backend_internal:set_permissions(<<"client">>, <<%q>>, <<".*">>, <<".*">>, <<".*">>, <<"guest">>)`, h.vhost)
	files := url.Values{"cacertfile": {certs.CAFile}, "certfile": {certs.ClientCertFile}, "keyfile": {certs.ClientKeyFile}}
	for _, h.cfg = range []rabbitmq.Config{
		{URL: secure, TLS: certs.MutualTLS()},
		{URL: "amqps://nobody@" + address + "/" + h.vhost + "?auth_mechanism=external&" + files.Encode()},
	} {
		h.dial().send(queue("q"), adapters.Message{Name: "q", Body: make([]byte, 500_000)})
		equal(h, "size", len(h.get("q").Body), 500_000)
	}
}

// A permanent error would end every binding that tries to resume at that moment.
func testRestartIsNeverARefusal(h *host) {
	connector := must(h.cfg.Connector())(h)
	use := func() error {
		conn, err := connector.Dial(h.ctx, func(adapters.Notice) {})
		if err != nil {
			return err
		}
		defer conn.Close(h.ctx)
		_, err = conn.Subscribe(h.ctx, topic("t", "g"))
		return err
	}
	restarted := make(chan error, 1)
	go func() { restarted <- errors.Join(h.node.Stop(), h.node.Start()) }()
	outages := 0
	for ; len(restarted) == 0; time.Sleep(time.Millisecond) {
		if err := use(); adapters.Permanent(err) {
			h.Errorf("got %v", err)
		} else if err != nil {
			outages++
		}
	}
	check(h, <-restarted)
	check(h, use())
	if outages == 0 {
		h.Error("no attempt met the restart")
	}
}
