package natsmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/socket"
)

// Dial tries each server in turn. nats.go could do that, but it reports only
// the last error, so a wrong password would hide behind a server that is down.
func (k *connector) Dial(ctx context.Context, notify func(adapters.Notice)) (adapters.Conn, error) {
	opts, err := k.options()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", adapters.ErrInvalidConfig, err)
	}
	var failure error
	for _, e := range k.members.endpoints(!opts.NoRandomize) {
		c, err := k.connect(ctx, e, opts, notify)
		switch {
		case err == nil:
			return c, nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("connect to %s: %w", e.address, ctx.Err())
		case !e.learned && !adapters.Permanent(failure):
			// A learned address may be someone else's by now, so its refusal proves nothing.
			failure = fmt.Errorf("connect to %s: %w", e.address, classifyDial(err))
		}
	}
	return nil, failure
}

// options returns nats.go's options as the user would have them.
func (k *connector) options() (nats.Options, error) {
	opts := nats.GetDefaultOptions()
	opts.Name = "chanmq"
	opts.User, opts.Password, opts.Token = k.User, k.Password, k.Token
	opts.TLSConfig = k.TLS
	opts.Timeout = k.Timeout
	opts.PingInterval = k.Heartbeat
	opts.MaxPingsOut = math.MaxInt // a busy link delays pongs, so link.watch judges by any traffic
	opts.WriteBufferSize = 128 << 10

	var apply []nats.Option
	if k.CredentialsFile != "" {
		apply = append(apply, nats.UserCredentials(k.CredentialsFile))
	}
	if k.NKeyFile != "" {
		nkey, err := nats.NkeyOptionFromSeed(k.NKeyFile)
		if err != nil {
			return opts, fmt.Errorf("NKey file: %w", err)
		}
		apply = append(apply, nkey)
	}
	for _, option := range append(apply, k.Options...) {
		if option == nil {
			continue
		}
		if err := option(&opts); err != nil {
			return opts, err
		}
	}
	if opts.PingInterval <= 0 {
		opts.PingInterval = k.Heartbeat
	}
	opts.AllowReconnect, opts.RetryOnFailedConnect = false, false
	opts.NoCallbacksAfterClientClose, opts.SkipSubjectValidation = false, false
	return opts, nil
}

func (k *connector) connect(ctx context.Context, e endpoint, user nats.Options, notify func(adapters.Notice)) (*conn, error) {
	c := &conn{
		connector:   k,
		notify:      notify,
		inboxPrefix: cmp.Or(user.InboxPrefix, "_INBOX") + ".",
		closed:      make(chan struct{}),
	}
	opts := user
	opts.Url, opts.Servers = e.url.String(), nil
	d := &dialer{ctx: ctx, link: &c.link, address: e.address, user: &user}
	opts.CustomDialer, opts.SkipHostLookup = d, true
	if user.InProcessServer != nil {
		opts.InProcessServer = d
	}
	opts.AsyncErrorCB = func(nc *nats.Conn, sub *nats.Subscription, err error) {
		c.asyncError(err)
		if user.AsyncErrorCB != nil {
			user.AsyncErrorCB(nc, sub, err)
		}
	}
	opts.DiscoveredServersCB = both(func(nc *nats.Conn) { k.members.learn(e, nc.DiscoveredServers()) }, user.DiscoveredServersCB)
	opts.ClosedCB = both(user.ClosedCB, func(*nats.Conn) { close(c.closed) })

	keep := context.AfterFunc(ctx, c.link.sockets.Cut)
	nc, err := opts.Connect()
	kept := keep()
	if err != nil {
		c.link.sockets.Cut()
		// nats.go turns a refused connection into "no servers".
		return nil, cmp.Or(d.err, explainGreeting(err, c.link.heard.Load()))
	}
	c.link.up.Store(true)
	c.nc, c.maxPayload = nc, int(nc.MaxPayload())
	c.downlink.turns = max(turnBytes/fullPull(c.maxPayload), 1)
	if !kept {
		return nil, errors.Join(ctx.Err(), c.Close(ctx))
	}
	k.members.learn(e, nc.DiscoveredServers())
	c.watching.Go(func() { c.link.watch(opts.PingInterval, c.closed) })
	return c, nil
}

// explainGreeting adds the likely cause to a failure to read the INFO with which
// a server begins. None is permanent, since a proxy before a server that is
// starting behaves in the same ways.
func explainGreeting(err error, heard bool) error {
	const advice = "check that this is the client port of a NATS server, 4222 by default"
	switch {
	case errors.Is(err, nats.ErrNoInfoReceived):
		return fmt.Errorf("the port answers in another protocol; %s: %w", advice, err)
	case !heard && (errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF)):
		return fmt.Errorf("the port is open but sent no greeting; %s, or add nats.TLSHandshakeFirst if it expects that: %w", advice, err)
	}
	return err
}

func both(first, second nats.ConnHandler) nats.ConnHandler {
	return func(nc *nats.Conn) {
		if first != nil {
			first(nc)
		}
		if second != nil {
			second(nc)
		}
	}
}

func classifyDial(err error) error {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case is(nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired):
		return fmt.Errorf("%w: the server refused the user, password, token or key: %w", adapters.ErrDenied, err)
	case is(nats.ErrSecureConnWanted, nats.ErrNkeysNotSupported, nats.ErrNkeyAndUser, nats.ErrNkeyButNoSigCB,
		nats.ErrUserButNoSigCB, nats.ErrTokenAlreadySet, nats.ErrUserInfoAlreadySet, nats.ErrBadTimeout):
		return fmt.Errorf("%w: %w", adapters.ErrInvalidConfig, err)
	}
	return socket.ClassifyTLS(err)
}
