package webhook

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chanmq/chanmq"
)

// A Format is the shape of a post.
type Format int

const (
	// JSON posts a [Report].
	JSON Format = iota
	// DingTalk posts a plain-text message to a DingTalk custom robot.
	DingTalk
)

// minInterval fits 19 posts into any minute. That leaves the twentieth, which
// is DingTalk's limit, for Close to make without waiting.
const minInterval = 3200 * time.Millisecond

// eventKinds are those that chanmq emits.
var eventKinds = []chanmq.EventKind{
	chanmq.EventConnected, chanmq.EventDisconnected, chanmq.EventInterrupted, chanmq.EventResumed,
	chanmq.EventBlocked, chanmq.EventUnblocked, chanmq.EventGap, chanmq.EventDropped, chanmq.EventUnsent,
	chanmq.EventUnanswered, chanmq.EventRetried, chanmq.EventFailed, chanmq.EventWarning, chanmq.EventEnded,
}

// Config describes a webhook. Only URL is required.
type Config struct {
	// URL is where to post, over http or https. Redirects are not followed. Only
	// its host appears in logs and errors.
	URL    string
	Format Format

	// Secret is a DingTalk robot's signing secret, which starts with SEC.
	Secret string

	// Header is added to each post, for example for Authorization.
	Header http.Header

	// Title says which program is posting, and defaults to "chanmq". If a DingTalk
	// robot requires a keyword, put it here.
	Title string

	// Kinds are the events to report. The default is EventFailed, EventDropped,
	// EventUnsent and EventEnded. A kind that chanmq does not have is an error.
	Kinds []chanmq.EventKind

	// IncludeBody adds the start of a failed message's body to its entry.
	IncludeBody bool

	// Interval is the least time between posts. The default and minimum, 3.2 s,
	// keeps to 20 posts a minute. Programs that share a robot share that limit, so
	// give n of them n times as much.
	Interval time.Duration

	// Transport makes the requests, and stays yours to close. The default one uses
	// the proxy from the environment and keeps no connection open between posts.
	Transport http.RoundTripper

	// Logger is told of posts that fail, and defaults to slog.Default.
	Logger *slog.Logger
}

// String describes c without its credentials.
func (c Config) String() string {
	if u, err := url.Parse(c.URL); err == nil && u.Host != "" {
		return "webhook " + u.Host
	}
	return "webhook"
}

// GoString describes c without its credentials.
func (c Config) GoString() string { return c.String() }

// LogValue describes c without its credentials.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// resolve checks c, and returns its URL and a private copy with the defaults.
func (c Config) resolve() (Config, *url.URL, error) {
	invalid := func(problem string) (Config, *url.URL, error) {
		return Config{}, nil, fmt.Errorf("webhook: %w: %s", chanmq.ErrInvalidConfig, problem)
	}
	u, err := url.Parse(c.URL) // whose error would quote the token
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return invalid("URL must have the form https://HOST/PATH")
	case c.Format != JSON && c.Format != DingTalk:
		return invalid("Format must be webhook.JSON or webhook.DingTalk")
	case c.Secret != "" && c.Format != DingTalk:
		return invalid("Secret signs DingTalk posts only; set Format to webhook.DingTalk, or authenticate with Header")
	case c.Interval != 0 && c.Interval < minInterval:
		return invalid(fmt.Sprintf("Interval must be at least %v, to keep to 20 posts a minute", minInterval))
	}
	for _, kind := range c.Kinds {
		if !slices.Contains(eventKinds, kind) {
			return invalid(fmt.Sprintf("Kinds has %q, which no event is; choose among %v", kind, eventKinds))
		}
	}
	for name, values := range c.Header {
		if strings.ContainsAny(strings.Join(values, ""), "\r\n") {
			return invalid(fmt.Sprintf("Header %q has a line break, which HTTP cannot carry; trim the value", name))
		}
	}
	c.Header = c.Header.Clone()
	c.Title = cmp.Or(c.Title, "chanmq")
	c.Interval = cmp.Or(c.Interval, minInterval)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Kinds = slices.Clone(c.Kinds)
	if len(c.Kinds) == 0 {
		c.Kinds = []chanmq.EventKind{chanmq.EventFailed, chanmq.EventDropped, chanmq.EventUnsent, chanmq.EventEnded}
	}
	return c, u, nil
}
