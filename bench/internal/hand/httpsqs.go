package hand

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"time"

	"github.com/goccy/go-json"
)

// HTTPSQS pipelines its requests on keep-alive sockets. So as to lose nothing,
// it views messages, handles them, and only then gets them.
func HTTPSQS(ctx context.Context, o Options) (Client, error) {
	host, password, err := SplitHTTPSQS(o.URL)
	return &sqs{o, ctx, host, password}, err
}

// SplitHTTPSQS returns the parts of httpsqs://:password@host:port.
func SplitHTTPSQS(rawURL string) (host, password string, err error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "httpsqs" || u.Port() == "" {
		return "", "", errors.New("want httpsqs://host:port or httpsqs://:password@host:port")
	}
	password, _ = u.User.Password()
	return u.Host, password, nil
}

// ResetHTTPSQS empties queues, which is the nearest that HTTPSQS comes to deleting them.
func ResetHTTPSQS(ctx context.Context, rawURL string, queues []string) error {
	host, password, err := SplitHTTPSQS(rawURL)
	for i := 0; i < len(queues) && err == nil; i++ {
		var p *pipeline
		if p, err = dialPipeline(ctx, host, password, queues[i]); err == nil {
			p.request("reset", 0, nil)
			err = errors.Join(p.each(1, expect("HTTPSQS_RESET_OK")), p.conn.Close())
		}
	}
	return err
}

type sqs struct {
	Options
	ctx            context.Context
	host, password string
}

func (*sqs) Close() {}

func (c *sqs) dial(queue string) (*pipeline, error) {
	return dialPipeline(c.ctx, c.host, c.password, queue)
}

// encoded begins a body in base64: the server would have altered it as it was.
const encoded = "\x02"

func (p *pipeline) put(m Message) {
	body := pack(m)
	if bytes.IndexByte(body, '%') >= 0 || bytes.IndexByte(body, '+') >= 0 || bytes.IndexByte(body, 0) >= 0 {
		body = base64.RawURLEncoding.AppendEncode([]byte(encoded), body)
	}
	p.request("put", 0, body)
}

func (p *pipeline) confirm(puts int) error {
	return p.each(puts, expect("HTTPSQS_PUT_OK"))
}

func (c *sqs) Producer(queue string) (Producer, error) {
	p, err := c.dial(queue)
	dial := func() (*pipeline, error) { return c.dial(queue) }
	return &sqsProducer{pipeline: p, dial: dial, spare: make(chan *pipeline, batch)}, err
}

type sqsProducer struct {
	*pipeline
	unconfirmed int
	dial        func() (*pipeline, error)
	spare       chan *pipeline // for Publish, which takes a socket to itself
}

func (p *sqsProducer) Send(m Message) error {
	p.put(m)
	if p.unconfirmed++; p.unconfirmed < 2*batch {
		return nil
	}
	p.unconfirmed -= batch
	return p.confirm(batch)
}

func (p *sqsProducer) Push() error { return p.out.Flush() }

func (p *sqsProducer) Flush() error {
	puts := p.unconfirmed
	p.unconfirmed = 0
	return p.confirm(puts)
}

func (p *sqsProducer) Publish(m Message) (err error) {
	var own *pipeline
	select {
	case own = <-p.spare:
	default:
		if own, err = p.dial(); err != nil {
			return err
		}
	}
	defer func() { p.spare <- own }()
	own.put(m)
	return own.confirm(1)
}

func (p *sqsProducer) Close() {
	_ = p.conn.Close()
	for len(p.spare) > 0 {
		_ = (<-p.spare).conn.Close()
	}
}

func (c *sqs) Consume(queue string, h Handler) (func(), error) {
	p, err := c.dial(queue)
	if err != nil {
		return nil, err
	}
	return spawn(c.ctx, c.Fail, func(ctx context.Context) error {
		defer p.conn.Close()
		for rest := time.Duration(0); ctx.Err() == nil; time.Sleep(rest) {
			handled, err := p.poll(h)
			if err != nil {
				return err
			}
			if rest = min(2*rest+200*time.Microsecond, 10*time.Millisecond); handled > 0 || c.Lone {
				rest = 0
			}
		}
		return nil
	}), nil
}

// poll handles a batch of what is unread, and counts it.
func (p *pipeline) poll(h Handler) (int, error) {
	var status struct{ MaxQueue, GetPos, Unread int }
	p.request("status_json", 0, nil)
	if err := p.each(1, func(reply []byte) error { return json.Unmarshal(reply, &status) }); err != nil {
		return 0, err
	}
	n := min(status.Unread, batch)
	var viewed []Message
	for i := range n {
		p.request("view", (status.GetPos+i)%status.MaxQueue+1, nil)
	}
	err := p.each(n, func(reply []byte) (err error) {
		if text, ok := bytes.CutPrefix(reply, []byte(encoded)); !ok {
			reply = bytes.Clone(reply)
		} else if reply, err = base64.RawURLEncoding.AppendDecode(nil, text); err != nil {
			return err
		}
		if h.Singly {
			viewed = append(viewed, unpack(reply))
			return nil
		}
		return h.Each(unpack(reply))
	})
	for i := 0; i < len(viewed) && err == nil; i++ {
		if err = h.Each(viewed[i]); err == nil {
			err = p.take(1)
		}
	}
	if err != nil || n == len(viewed) {
		return n, err
	}
	if err := h.commit(); err != nil {
		return 0, err
	}
	return n, p.take(n)
}

func (p *pipeline) take(n int) error {
	for range n {
		p.request("get", 0, nil)
	}
	return p.each(n, func([]byte) error { return nil })
}
