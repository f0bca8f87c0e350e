package natsmq

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// A denial is the server's refusal of a publish or a subscription. It comes as
// an error on the connection, and the call that drew it seems to succeed.
type denial struct {
	publish bool
	subject string // empty if the connection has too many subscriptions
	queue   string
	revoked bool // of a subscription that was allowed before; its queue is not given
	err     error
}

func parseDenial(err error) (denial, bool) {
	if errors.Is(err, nats.ErrMaxSubscriptionsExceeded) {
		return denial{err: fmt.Errorf("%w: %w", adapters.ErrRefused, err)}, true
	}
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return denial{}, false
	}
	var d denial
	action, rest, _ := strings.Cut(err.Error(), ` to "`)
	d.publish = strings.HasSuffix(action, "Publish")
	d.subject, rest = cutQuoted(`"` + rest)
	if queue, ok := strings.CutPrefix(rest, " using queue "); ok {
		d.queue, _ = cutQuoted(queue)
	}
	d.revoked = strings.HasPrefix(rest, " (sid ")
	verb := "subscribe"
	if d.publish {
		verb = "publish"
	}
	d.err = fmt.Errorf("%w: this NATS user has no permission to %s to %q", adapters.ErrDenied, verb, d.subject)
	return d, d.subject != ""
}

func cutQuoted(s string) (text, rest string) {
	quoted, err := strconv.QuotedPrefix(s)
	if err != nil {
		return "", ""
	}
	text, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
	return text, s[len(quoted):]
}

// denials passes each denial on one connection to those it may concern.
type denials struct {
	mu       sync.Mutex
	watchers map[*func(denial) bool]struct{}

	progress sync.Mutex
	last     error                   // the latest that nats.go's callback has dealt with
	awaited  map[error]chan struct{} // closed when it has dealt with the key
}

// watch calls f, which must not block, with each denial until stop returns. It
// reports whether the denial was its own.
func (ds *denials) watch(f func(denial) bool) (stop func()) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.watchers == nil {
		ds.watchers = map[*func(denial) bool]struct{}{}
	}
	ds.watchers[&f] = struct{}{}
	return func() {
		ds.mu.Lock()
		defer ds.mu.Unlock()
		delete(ds.watchers, &f)
	}
}

// offer reports whether any watcher owned d.
func (ds *denials) offer(d denial) (owned bool) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for f := range ds.watchers {
		owned = (*f)(d) || owned
	}
	return owned
}

func (ds *denials) handled(err error) {
	ds.progress.Lock()
	defer ds.progress.Unlock()
	ds.last = err
	if done, ok := ds.awaited[err]; ok {
		close(done)
		delete(ds.awaited, err)
	}
}

var alreadyDone = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

// caughtUp returns a channel that closes when every error that nc has read so
// far is handled. nats.go records an error at once, but calls back later, so a
// pong can overtake the denial that came before it.
func (ds *denials) caughtUp(nc *nats.Conn) <-chan struct{} {
	if nc.LastError() == nil {
		return alreadyDone
	}
	ds.progress.Lock()
	defer ds.progress.Unlock()
	latest := nc.LastError()
	if latest == ds.last { //nolint:errorlint // the very same value, not one like it
		return alreadyDone
	}
	if ds.awaited == nil {
		ds.awaited = map[error]chan struct{}{}
	}
	if ds.awaited[latest] == nil {
		ds.awaited[latest] = make(chan struct{})
	}
	return ds.awaited[latest]
}
