package servers

import (
	"context"
	"io"
	"log"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nsqio/nsq/nsqd"

	"github.com/chanmq/chanmq/internal/faultproxy"
)

// NSQDStopGrace is how long a proxy's owner should let nsqd stop before cutting its links. nsqd does not close a link
// whose first bytes arrive after it began to stop, yet waits for it, counting on the end of its process.
const NSQDStopGrace = 3 * time.Second

// NSQD is an embedded nsqd. Its HTTP connections outlive Stop, so clients of HTTPAddr should not keep them alive.
type NSQD struct {
	*lifecycle
	adjust  []func(*nsqd.Options)
	current atomic.Pointer[nsqd.NSQD]
}

// StartNSQD starts an nsqd. Each adjust function edits fresh options before every start.
func StartNSQD(adjust ...func(*nsqd.Options)) (*NSQD, error) {
	n := &NSQD{adjust: adjust}
	var err error
	if n.lifecycle, err = newLifecycle("nsqd", 2, n.boot); err != nil {
		return nil, err
	}
	return started(n)
}

// HTTPAddr is the host:port of the HTTP API.
func (n *NSQD) HTTPAddr() string { return n.ports[1].Addr() }

// Server is the instance that the latest start made.
func (n *NSQD) Server() *nsqd.NSQD { return n.current.Load() }

func (n *NSQD) boot() (halt func() error, err error) {
	opts := nsqd.NewOptions()
	opts.ID = int64(n.ports[0].Number % 1024) // part of each message ID, so it should differ within a cluster
	opts.TCPAddress, opts.HTTPAddress, opts.HTTPSAddress = n.Addr(), n.HTTPAddr(), ""
	opts.BroadcastAddress = loopback
	opts.DataPath = n.dir
	opts.Logger = log.New(io.Discard, "", 0)
	opts.QueueScanRefreshInterval = 100 * time.Millisecond // or delays on a new channel end up to 5 s late
	for _, adjust := range n.adjust {
		adjust(opts)
	}
	opts.Logger = &exitBarrier{Logger: opts.Logger}

	var d *nsqd.NSQD
	var links []*faultproxy.Proxy
	exit := func() {
		if d != nil {
			d.Exit()
		}
		for _, link := range links {
			link.Close()
		}
	}
	defer func() {
		if err != nil {
			exit()
		}
	}()

	// nsqd leaves its sockets to nsqlookupd for the end of the process to close, and stays listed until then. Through
	// a proxy, they end when it stops.
	lookupds := opts.NSQLookupdTCPAddresses
	opts.NSQLookupdTCPAddresses = nil
	for _, addr := range lookupds {
		link, err := faultproxy.New(addr)
		if err != nil {
			return nil, err
		}
		links = append(links, link)
		opts.NSQLookupdTCPAddresses = append(opts.NSQLookupdTCPAddresses, link.Addr())
	}
	if d, err = nsqd.New(opts); err != nil {
		return nil, err
	}
	if err := d.LoadMetadata(); err != nil {
		return nil, err
	}
	n.current.Store(d)
	pprof.Do(context.Background(), pprof.Labels("nsqd", n.Addr()), func(context.Context) { halt = serve(d.Main, exit) })
	awaitGoroutines(n.Addr(), "queueScanWorker", "lookupLoop")
	return halt, nil
}

// awaitGoroutines waits until each function is running under a profiler label with the given value. nsqd starts its last
// goroutines after it is ready and gives no sign of it, and a leak check that began in between would blame its own test.
func awaitGoroutines(label string, functions ...string) {
	for deadline := time.Now().Add(5 * time.Second); len(functions) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		var profile strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder cannot fail
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, strconv.Quote(label)) {
				functions = slices.DeleteFunc(functions, func(name string) bool { return strings.Contains(stack, name) })
			}
		}
	}
}

// serve runs a daemon that is listening already, and returns what stops it.
func serve(main func() error, exit func()) (halt func() error) {
	ended := make(chan error, 1)
	go func() { ended <- main() }()
	return func() error {
		exit()
		return <-ended
	}
}
