package natsmq_test

import (
	"context"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/adapters/natsmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/internal/servers"
)

type subjects = server.SubjectPermission

func users(p server.Permissions) []*server.User {
	return []*server.User{{Username: "admin", Password: "p"}, {Username: "app", Password: "p", Permissions: &p}}
}

// restricted starts a server whose user app has these permissions. It returns
// URLs without a scheme. app's time-out is too long to be mistaken for an answer.
func restricted(t *testing.T, p server.Permissions) (s *servers.NATS, admin, app string) {
	s = startServer(t, func(o *server.Options) { o.Users = users(p) })
	return s, "://admin:p@" + s.Addr(), "://app:p@" + s.Addr() + "?timeout=1h"
}

func TestDeniedPublishCostsNoOtherMessage(t *testing.T) {
	for _, scheme := range []string{"nats", "jetstream"} {
		t.Run(scheme, func(t *testing.T) {
			_, admin, app := restricted(t, server.Permissions{Publish: &subjects{Deny: []string{"t.secret"}}})
			ctx := limited(t)
			in := recv(t, open(t, scheme+admin), bind.Topic[int]("t.*"))
			out := send(t, open(t, scheme+app), bind.Topic[int]("t.*").Route(func(n int) string {
				return []string{"t.open", "t.secret"}[n%2]
			}))
			var futures []*bind.Future[bind.Receipt]
			for n := range 500 {
				futures = append(futures, out.Go(ctx, n))
			}
			for n, f := range futures {
				if _, err := f.Wait(ctx); n%2 == 1 {
					refused(t, err, chanmq.ErrDenied, `publish to "t.secret"`)
				} else {
					check(t, err)
					expect(t, in, n)
				}
			}
		})
	}
}

func TestDeniedOnCore(t *testing.T) {
	_, _, app := restricted(t, server.Permissions{
		Publish:   &subjects{Deny: []string{"secret"}},
		Subscribe: &subjects{Deny: []string{"secret"}},
	})
	ctx, conn := limited(t), open(t, "nats"+app)
	for _, a := range []bind.Address[int]{bind.Topic[int]("secret"), bind.Topic[int]("secret").Group("g")} {
		_, err := bind.Recv(ctx, conn, a)
		refused(t, err, chanmq.ErrDenied, `subscribe to "secret"`)
	}
	_, err := bind.Serve(ctx, conn, bind.Service[int, int]("secret"))
	refused(t, err, chanmq.ErrDenied)

	client, out := must(bind.Client(ctx, conn, bind.Service[int, int]("secret")))(t), send(t, conn, bind.Topic[int]("secret"))
	for range 100 { // the denial and the pong race inside nats.go
		_, err = client.Call(ctx, 1)
		refused(t, err, chanmq.ErrDenied)
		refused(t, out.Publish(ctx, 1), chanmq.ErrDenied)
	}
}

func TestDeniedOnJetStream(t *testing.T) {
	for name, p := range map[string]server.Permissions{
		"inbox":    {Subscribe: &subjects{Deny: []string{"_INBOX.>"}}},
		"API":      {Publish: &subjects{Deny: []string{"$JS.API.>"}}},
		"lookup":   {Publish: &subjects{Deny: []string{"$JS.API.STREAM.>"}}},
		"stream":   {Publish: &subjects{Deny: []string{"$JS.API.STREAM.CREATE.>"}}},
		"consumer": {Publish: &subjects{Deny: []string{"$JS.API.CONSUMER.CREATE.>"}}},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, app := restricted(t, p)
			_, err := bind.Recv(limited(t), open(t, "jetstream"+app), bind.Queue[int]("q"))
			refused(t, err, chanmq.ErrDenied, "no permission")
		})
	}
	for _, subject := range []string{"$JS.API.CONSUMER.MSG.NEXT.", "$JS.ACK."} {
		t.Run(subject, func(t *testing.T) {
			_, _, app := restricted(t, server.Permissions{Publish: &subjects{Deny: []string{subject + ">"}}})
			ctx, conn := limited(t), open(t, "jetstream"+app)
			check(t, send(t, conn, bind.Queue[int]("q")).Publish(ctx, 1))
			in, err := bind.Recv(ctx, conn, bind.Queue[int]("q"))
			if err == nil {
				err = in.Each(1, func(context.Context, *bind.Msg[int]) error { return nil })
			}
			refused(t, err, chanmq.ErrDenied, subject)
		})
	}
}

// reload changes app's permissions on a running server.
func reload(t *testing.T, s *servers.NATS, p server.Permissions) {
	port := s.Server().Addr().(*net.TCPAddr).Port
	opts := &server.Options{Host: "127.0.0.1", Port: port, StoreDir: s.Dir(), JetStream: true, NoSigs: true}
	opts.Cluster.Host = "127.0.0.1"
	opts.Users = users(p)
	check(t, s.Server().ReloadOptions(opts))
}

func TestPermissionRevokedUnderRequests(t *testing.T) {
	s, admin, app := restricted(t, server.Permissions{})
	ctx := limited(t)
	nc, _ := plain(t, "nats"+admin)
	must(nc.Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(m.Data) }))(t)
	check(t, nc.Flush())
	client := must(bind.Client(ctx, open(t, "nats"+app), bind.Service[int, int]("echo"), bind.WithTimeout(patience)))(t)
	for range 10 { // after which requests are no longer pinged
		must(client.Call(ctx, 1))(t)
	}
	reload(t, s, server.Permissions{Publish: &subjects{Deny: []string{"echo"}}})
	_, err := client.Call(ctx, 1)
	refused(t, err, chanmq.ErrReplyLost, `no permission to publish to "echo"`)
	_, err = client.Call(ctx, 1)
	refused(t, err, chanmq.ErrDenied)
	reload(t, s, server.Permissions{})
	equal(t, "the reply", must(client.Call(ctx, 2))(t), 2)
}

func TestPermissionRevoked(t *testing.T) {
	s, _, app := restricted(t, server.Permissions{})
	in := recv(t, open(t, "nats"+app), bind.Topic[int]("t").Group("g"))
	reload(t, s, server.Permissions{Subscribe: &subjects{Deny: []string{"t"}}})
	eventually(t, "the binding ends", func() bool { return in.Err() != nil })
	refused(t, in.Err(), chanmq.ErrDenied)
}

func TestReadOnlyUser(t *testing.T) {
	reading := func(stream, consumer string, more ...string) server.Permissions {
		return server.Permissions{Publish: &subjects{Allow: append(more,
			"$JS.API.CONSUMER.INFO."+stream+"."+consumer, "$JS.API.CONSUMER.MSG.NEXT."+stream+"."+consumer, "$JS.ACK.>")}}
	}
	for name, c := range map[string]struct {
		permissions server.Permissions
		address     bind.Address[int]
		existing    []natsmq.Existing
	}{
		"our queue": {reading("chanmq_queue_ours", "chanmq_queue_ours"), bind.Queue[int]("ours"), nil},
		"by lookup": {reading("THEIRS", "billing", "$JS.API.STREAM.NAMES"), bind.Topic[int]("theirs").Group("billing"), nil},
		"by name": {reading("THEIRS", "billing"), bind.Queue[int]("theirs"),
			[]natsmq.Existing{{Name: "theirs", Stream: "THEIRS", Consumer: "billing"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s, admin, _ := restricted(t, c.permissions)
			ctx := limited(t)
			_, js := plain(t, "nats"+admin)
			check(t, recv(t, open(t, "jetstream"+admin), bind.Queue[int]("ours")).Close())
			must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "THEIRS", Subjects: []string{"theirs"}}))(t)
			must(js.CreateConsumer(ctx, "THEIRS", jetstream.ConsumerConfig{Durable: "billing"}))(t)
			must(js.Publish(ctx, "ours", []byte("1")))(t)
			must(js.Publish(ctx, "theirs", []byte("1")))(t)

			config := natsmq.Config{Servers: []string{s.Addr()}, JetStream: true, User: "app", Password: "p", Existing: c.existing}
			in := recv(t, must(tryOpen(t, config))(t), c.address)
			expect(t, in, 1)
			check(t, in.Drain(ctx))
		})
	}
}

func TestWriteOnlyUser(t *testing.T) {
	_, admin, app := restricted(t, server.Permissions{Publish: &subjects{Allow: []string{"q"}}})
	in := recv(t, open(t, "jetstream"+admin), bind.Queue[int]("q"))
	check(t, send(t, open(t, "jetstream"+app), bind.Queue[int]("q")).Publish(limited(t), 1))
	expect(t, in, 1)
}
