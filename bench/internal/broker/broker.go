// Package broker gives each trial an empty broker in another process, on loopback.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/chanmq/chanmq/bench/internal/hand"
	"github.com/chanmq/chanmq/internal/membroker"
	"github.com/chanmq/chanmq/internal/servers"
)

// Delay is what a slow link adds in each direction.
const Delay = 5 * time.Millisecond

// A Farm starts each broker when it is first needed. It serves one trial at a time.
type Farm struct {
	HTTPSQS string // the URL of a real server to use in place of ours

	server, proxy child
	rabbit        *servers.RabbitMQ
	rabbitErr     error
	leases        int
}

// A Lease is an empty broker.
type Lease struct {
	URL string
	// Release removes what a trial left, given the names of its queues.
	Release func(queues []string) error
}

// Lease returns a broker for a URL scheme, behind a slow link if asked.
func (f *Farm) Lease(scheme string, slow bool) (Lease, error) {
	f.leases++
	lease, err := f.lease(scheme, "bench"+strconv.Itoa(f.leases))
	if err != nil || !slow {
		return lease, err
	}
	u, err := url.Parse(lease.URL)
	if err != nil {
		return Lease{}, err
	}
	u.Host, err = f.proxy.replace("delay " + u.Host)
	lease.URL = u.String()
	return lease, err
}

func (f *Farm) lease(scheme, name string) (Lease, error) {
	switch {
	case scheme == "mem":
		return Lease{"mem://" + name, func([]string) error { membroker.Forget(name); return nil }}, nil
	case scheme == "amqp":
		if err := f.startRabbitMQ(); err != nil {
			return Lease{}, err
		}
		release := func([]string) error { return f.rabbit.DeleteVhost(name) }
		return Lease{"amqp://guest:guest@" + f.rabbit.Addr() + "/" + name, release}, f.rabbit.AddVhost(name)
	case scheme == "httpsqs" && f.HTTPSQS != "":
		return Lease{f.HTTPSQS, f.resetHTTPSQS}, nil
	}
	addr, err := f.server.replace(scheme) // which discards the last trial's
	return Lease{scheme + "://" + addr, func([]string) error { return nil }}, err
}

func (f *Farm) startRabbitMQ() error {
	if f.rabbit == nil && f.rabbitErr == nil {
		f.rabbit, f.rabbitErr = servers.StartRabbitMQ()
	}
	return f.rabbitErr
}

// RabbitMQVersion starts the node and asks it. The error is
// servers.ErrNoRabbitMQ if there is none to start.
func (f *Farm) RabbitMQVersion() (string, error) {
	if err := f.startRabbitMQ(); err != nil {
		return "", err
	}
	version, err := f.rabbit.Eval("rabbit_misc:version()")
	return strings.Trim(version, "\" \n"), err
}

func (f *Farm) resetHTTPSQS(queues []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := hand.ResetHTTPSQS(ctx, f.HTTPSQS, queues); err != nil {
		return fmt.Errorf("reset the queues: %w", err)
	}
	return nil
}

// Close ends every broker, and removes their files.
func (f *Farm) Close() error {
	err := errors.Join(f.proxy.close(), f.server.close())
	if f.rabbit != nil {
		err = errors.Join(err, f.rabbit.Close())
	}
	return err
}
