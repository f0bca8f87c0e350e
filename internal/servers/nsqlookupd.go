package servers

import (
	"io"
	"log"

	"github.com/nsqio/nsq/nsqlookupd"
)

// NSQLookupd is an embedded nsqlookupd. Addr is where nsqds register; clients ask at HTTPAddr.
type NSQLookupd struct{ *lifecycle }

// StartNSQLookupd starts an nsqlookupd.
func StartNSQLookupd() (*NSQLookupd, error) {
	n := new(NSQLookupd)
	var err error
	if n.lifecycle, err = newLifecycle("nsqlookupd", 2, n.boot); err != nil {
		return nil, err
	}
	return started(n)
}

// HTTPAddr is the host:port of the HTTP API.
func (n *NSQLookupd) HTTPAddr() string { return n.ports[1].Addr() }

func (n *NSQLookupd) boot() (func() error, error) {
	opts := nsqlookupd.NewOptions()
	opts.TCPAddress, opts.HTTPAddress = n.Addr(), n.HTTPAddr()
	opts.BroadcastAddress = "" // given one, nsqd queries it over an HTTP connection that it never closes
	opts.Logger = log.New(io.Discard, "", 0)
	d, err := nsqlookupd.New(opts)
	if err != nil {
		return nil, err
	}
	return serve(d.Main, d.Exit), nil
}
