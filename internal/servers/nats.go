package servers

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is an embedded nats-server.
type NATS struct {
	*lifecycle
	adjust  []func(*server.Options)
	current atomic.Pointer[server.Server]
}

// StartNATS starts a server without JetStream. Each adjust function edits fresh options before every start.
func StartNATS(adjust ...func(*server.Options)) (*NATS, error) {
	n := &NATS{adjust: adjust}
	var err error
	if n.lifecycle, err = newLifecycle("nats", 1, n.boot); err != nil {
		return nil, err
	}
	return started(n)
}

// StartJetStream is [StartNATS] with JetStream, which stores its files in the server's folder.
func StartJetStream(adjust ...func(*server.Options)) (*NATS, error) {
	enable := func(o *server.Options) { o.JetStream = true }
	return StartNATS(append([]func(*server.Options){enable}, adjust...)...)
}

// Server is the instance that the latest start made.
func (n *NATS) Server() *server.Server { return n.current.Load() }

func (n *NATS) boot() (func() error, error) {
	opts := &server.Options{Host: loopback, Port: n.ports[0].Number, StoreDir: n.dir, NoSigs: true}
	opts.Cluster.Host = loopback
	for _, adjust := range n.adjust {
		adjust(opts)
	}
	s, err := server.NewServer(opts)
	if err != nil {
		return nil, err
	}
	halt := func() error {
		s.Shutdown()
		s.WaitForShutdown()
		return nil
	}
	log := new(fatalLog)
	s.SetLogger(log, false, false)
	s.Start()
	for deadline := time.Now().Add(patience); !s.ReadyForConnections(100 * time.Millisecond); {
		if fatal := log.last.Load(); fatal != nil {
			return nil, errors.Join(*fatal, halt())
		}
		if time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("not ready after %v", patience), halt())
		}
	}
	n.current.Store(s)
	return halt, nil
}

// fatalLog keeps the reason for a failed start, which nats-server only logs.
type fatalLog struct{ last atomic.Pointer[error] }

func (l *fatalLog) Fatalf(format string, args ...any) {
	l.last.Store(new(fmt.Errorf(format, args...)))
}

func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Errorf(string, ...any)  {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}
