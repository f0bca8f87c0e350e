package nsqmq

import (
	"cmp"
	"compress/flate"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/golang/snappy"
	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/socket"
)

// minReceiveLimit lets a message in although it is over MaxMsgSize: someone
// else could publish it, and refusing it would block its channel.
const minReceiveLimit = 64 << 20

// terms are nsqd's answer to IDENTIFY.
type terms struct {
	MaxReady     int   `json:"max_rdy_count"`
	MaxHoldMilli int64 `json:"max_msg_timeout"`
	TLS          bool  `json:"tls_v1"`
	Snappy       bool  `json:"snappy"`
	Deflate      bool  `json:"deflate"`
	AuthRequired bool  `json:"auth_required"`
}

func (t terms) maxHold() time.Duration { return time.Duration(t.MaxHoldMilli) * time.Millisecond }

// dial returns a link to an nsqd, subscribed to src unless that is zero.
func (c *conn) dial(ctx context.Context, addr string, src source) (*link, error) {
	dialer := net.Dialer{Timeout: c.silence(), KeepAlive: -1}
	raw, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, at(addr, err)
	}
	member, err := c.sockets.Add(raw)
	if err != nil {
		return nil, errClosed
	}
	l := &link{addr: addr, socket: patientConn{member, c.silence()}}
	l.in = frameReader{src: l.socket, maxBody: max(c.MaxMsgSize, minReceiveLimit)}
	l.out = l.socket
	if tcp, ok := raw.(*net.TCPConn); ok {
		l.finish = append(l.finish, tcp.CloseWrite)
	}

	stop := l.bound(ctx)
	err = c.handshake(ctx, l, src)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		err = at(addr, socket.ClassifyTLS(err))
	} else if src.topic != "" {
		err = l.call(ctx, wire(nsq.Subscribe(src.topic, src.channel)))
	}
	if err != nil {
		l.close(err)
		return nil, err
	}
	return l, nil
}

// visit subscribes and leaves, which creates a lasting channel, and removes an
// ephemeral topic that no one else reads.
func (c *conn) visit(ctx context.Context, addr string, src source) error {
	l, err := c.dial(ctx, addr, src)
	if err == nil {
		l.close(errClosed)
	}
	return err
}

func (c *connector) handshake(ctx context.Context, l *link, src source) error {
	if err := c.identify(l, src); err != nil {
		return err
	}
	if c.TLS != nil {
		if err := c.startTLS(ctx, l); err != nil {
			return err
		}
	}
	if c.Compression != "" {
		if err := c.compress(l); err != nil {
			return err
		}
	}
	if l.terms.AuthRequired {
		return c.authenticate(l)
	}
	return nil
}

// introduction is the part of IDENTIFY that names us in nsqd's statistics.
func (c *connector) introduction() map[string]any {
	return map[string]any{"client_id": c.hostname, "hostname": c.hostname, "user_agent": "chanmq"}
}

func (c *connector) identify(l *link, src source) error {
	wants := c.introduction()
	wants["feature_negotiation"] = true
	wants["heartbeat_interval"] = c.Heartbeat.Milliseconds()
	wants["msg_timeout"] = c.MsgTimeout.Milliseconds()
	wants["output_buffer_timeout"] = c.OutputBufferTimeout.Milliseconds()
	wants["tls_v1"] = c.TLS != nil
	if c.Compression != "" {
		wants[string(c.Compression)] = true
	}
	if src.topic != "" {
		wants["output_buffer_size"] = c.OutputBufferSize
	}
	if src.channel == sinkChannel {
		wants["sample_rate"] = 1 // nsqd discards nearly everything for us
	}
	command, err := nsq.Identify(wants)
	if err != nil {
		return err
	}
	start := time.Now()
	l.write(slices.Concat(nsq.MagicV2, wire(command)))
	answer, err := l.answer()
	l.rtt = time.Since(start)
	if err == nil && (json.Unmarshal(answer, &l.terms) != nil || l.terms.MaxReady < 1) {
		err = errProtocol
	}
	if errors.Is(err, errProtocol) {
		return fmt.Errorf("%w: %w; give nsqd's TCP port, usually 4150, or use nsqlookupd://", adapters.ErrInvalidConfig, err)
	}
	return err
}

func (c *connector) startTLS(ctx context.Context, l *link) error {
	if !l.terms.TLS {
		return fmt.Errorf("%w: it offers no TLS; start it with --tls-cert and --tls-key", adapters.ErrInvalidConfig)
	}
	config := c.TLS.Clone()
	host, _, _ := net.SplitHostPort(l.addr)
	config.ServerName = cmp.Or(config.ServerName, host)
	secure := tls.Client(l.socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		return err
	}
	l.in.src, l.out, l.finish = secure, secure, append(l.finish, secure.CloseWrite)
	_, err := l.answer()
	return err
}

func (c *connector) compress(l *link) error {
	switch {
	case l.terms.Snappy:
		w := snappy.NewBufferedWriter(l.out)
		l.in.src, l.out, l.flush = snappy.NewReader(l.in.src), w, w.Flush
	case l.terms.Deflate:
		w, err := flate.NewWriter(l.out, flate.BestSpeed)
		if err != nil {
			return err
		}
		// nsqd closes as soon as the stream ends. A TLS goodbye after that would
		// go unread, and so turn its close into a reset.
		l.in.src, l.out, l.flush, l.finish = flate.NewReader(l.in.src), w, w.Flush, []func() error{w.Close}
	default:
		return fmt.Errorf("%w: it has %s turned off; turn that on, or use no compression", adapters.ErrInvalidConfig, c.Compression)
	}
	_, err := l.answer()
	return err
}

func (c *connector) authenticate(l *link) error {
	if c.Secret == "" {
		return fmt.Errorf("%w: it wants a secret; set Config.Secret, or put one in the URL as nsq://:secret@host", adapters.ErrDenied)
	}
	command, err := nsq.Auth(c.Secret)
	if err != nil {
		return err
	}
	l.write(wire(command))
	if _, err = l.answer(); err == nil {
		c.authenticated.Store(true)
	}
	// nsqd says the same for a wrong secret and for an auth server that is down.
	// With a secret that has worked before, take it for an outage.
	if r, ok := errors.AsType[refusal](err); ok && r.code() == "E_AUTH_FAILED" && !c.authenticated.Load() {
		return fmt.Errorf("%w: %w; check the secret, and that its auth server is up", adapters.ErrDenied, r)
	}
	return err
}

// answer reads one response and not a byte more, because what follows may be
// encrypted or compressed.
func (l *link) answer() ([]byte, error) {
	for {
		var header [frameHeader]byte
		if _, err := io.ReadFull(l.in.src, header[:]); err != nil {
			return nil, err
		}
		kind, size, err := parseHeader(header[:], 0)
		if err != nil || kind == nsq.FrameTypeMessage {
			return nil, errProtocol
		}
		text := make([]byte, size)
		if _, err := io.ReadFull(l.in.src, text); err != nil {
			return nil, err
		}
		if kind == nsq.FrameTypeError {
			return nil, refusal(text).classify()
		}
		if string(text) != heartbeat {
			return text, nil
		}
	}
}
