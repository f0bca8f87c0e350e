package servers

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/nsqio/nsq/nsqd"
)

// exitBarrier makes nsqd's shutdown clean. Exit closes the clients' sockets and then saves the channels without waiting
// for those clients' goroutines, so a message that one has just picked up is lost. The log is the only hook between the
// two steps, so this logger counts the goroutines and holds Exit up until they have ended.
type exitBarrier struct {
	nsqd.Logger
	running atomic.Int64
}

// barrierLimit ends the wait for a publisher, which may itself be waiting for a lock that Exit holds. It has no message
// to lose: it can no longer confirm one.
const barrierLimit = time.Second

func (b *exitBarrier) Output(depth int, line string) error {
	switch {
	case strings.HasSuffix(line, "desired protocol magic '  V2'"):
		b.running.Add(2)
	case strings.HasSuffix(line, "] exiting ioloop"), strings.HasSuffix(line, "] exiting messagePump"):
		b.running.Add(-1)
	case strings.HasSuffix(line, "NSQ: closing topics"):
		for deadline := time.Now().Add(barrierLimit); b.running.Load() > 0 && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	}
	return b.Logger.Output(depth+1, line)
}
