package natsmq

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

// A connector holds a Config with its defaults filled in, and what outlives
// one connection.
type connector struct {
	Config
	members   members
	places    places
	declaring chan struct{} // held while adding a subject to a stream
	wanted    wanted

	// sawJetStream tells a server that lacks JetStream from one that is
	// stopping, which answers in the same way.
	sawJetStream atomic.Bool
}

func (k *connector) Info() adapters.Info {
	return adapters.Info{System: "nats", Server: k.members.seeds[0].Host}
}

func (k *connector) Check(a adapters.Address) (adapters.Traits, error) {
	if a.Kind == adapters.Queue && !k.JetStream {
		return adapters.Traits{}, unsupported("core NATS stores nothing; use jetstream:// or Topic(%q).Group(name)", a.Name)
	}
	if err := k.checkNames(a); err != nil {
		return adapters.Traits{}, fmt.Errorf("%w: %w", adapters.ErrInvalidName, err)
	}
	if !k.streamed(a) {
		// A pong says nothing of the server's load, so only a long link fills this.
		return adapters.Traits{SendWindow: 16384}, nil
	}
	return adapters.Traits{
		Acks: true, Requeues: true, Delays: true, IDs: true, Dedupes: true,
		Stored: a.Kind == adapters.Queue || a.Group != "",
	}, nil
}

// streamed reports whether a's messages pass through a stream.
func (k *connector) streamed(a adapters.Address) bool {
	return k.JetStream && (a.Kind == adapters.Queue || a.Kind == adapters.Topic)
}

func (k *connector) checkNames(a adapters.Address) error {
	if a.Kind == adapters.Inbox && a.Name == "" {
		return nil
	}
	if err := checkSubject(a.Name); err != nil {
		return err
	}
	if err := checkGroup(a.Group); err != nil {
		return err
	}
	if a.Kind == adapters.Queue && subject.Wild(a.Name) {
		return errors.New("a queue's name cannot have wildcards; use a Topic with a Group")
	}
	if stream, _ := k.existing(a); k.streamed(a) && stream == "" && (a.Name == ">" || strings.HasPrefix(a.Name, "*")) {
		return errors.New("a stream cannot capture a topic that begins with a wildcard; " +
			"begin it with a word, or name its stream in Config.Existing")
	}
	return nil
}

// unsupportedError is an errors.ErrUnsupported whose text is its advice alone.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

func unsupported(format string, args ...any) error {
	return unsupportedError(fmt.Sprintf(format, args...))
}
