package nsqmq

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/subject"
)

const (
	maxName   = 64
	nameRule  = "1 to 64 letters, digits, dots, hyphens and underscores"
	ephemeral = "#ephemeral"

	inboxPrefix = "chanmq.reply."
	clockPrefix = "chanmq.clock."

	// ownChannel is the channel on the ephemeral topics that only we read.
	ownChannel = "chanmq" + ephemeral
	// sinkChannel discards what it gets. It keeps a topic from storing messages,
	// and as the last channel to leave it takes an ephemeral topic with it.
	sinkChannel = "chanmq.sink" + ephemeral
)

// A source is a channel to read.
type source struct {
	topic, channel string
	side           bool // it holds the retries of another source
}

func isLasting(name string) bool {
	return nsq.IsValidTopicName(name) && !strings.HasSuffix(name, ephemeral)
}

// isStored reports whether a is read from a lasting channel.
func isStored(a adapters.Address) bool {
	return a.Kind == adapters.Queue || a.Kind == adapters.Service || a.Group != ""
}

func inboxTopic(name string) string { return inboxPrefix + name + ephemeral }

// topicOf returns the topic that a's messages are sent to.
func topicOf(a adapters.Address) string {
	switch a.Kind {
	case adapters.Survey:
		return a.Name + ephemeral
	case adapters.Inbox:
		return inboxTopic(a.Name)
	default:
		return a.Name
	}
}

// retryTopic names the topic that reaches one channel of another and no one
// else. The digest keeps apart names that were cut short or split elsewhere.
func retryTopic(topic, channel string) string {
	sum := sha256.Sum256([]byte(topic + " " + channel))
	suffix := ".retry-" + hex.EncodeToString(sum[:6])
	stem := topic + "." + channel
	return stem[:min(len(stem), maxName-len(suffix))] + suffix
}

// sources returns the channels that a receiver of a reads, the main one first.
func (c *connector) sources(a adapters.Address) []source {
	switch {
	case a.Kind == adapters.Inbox:
		return []source{{topic: topicOf(a), channel: ownChannel}}
	case a.Kind == adapters.Service:
		return []source{{topic: a.Name, channel: c.Channel}}
	case !isStored(a):
		// Each subscription gets a new channel, or it could share its messages
		// with an earlier one that nsqd does not yet know to be dead.
		return []source{{topic: topicOf(a), channel: fmt.Sprintf("%s.%d%s", a.Subscriber, c.serial.Add(1), ephemeral)}}
	}
	channel := cmp.Or(a.Group, c.Channel)
	return []source{{topic: a.Name, channel: channel}, {topic: retryTopic(a.Name, channel), channel: channel, side: true}}
}

func checkAddress(a adapters.Address) error {
	switch {
	case a.Kind < adapters.Queue || a.Kind > adapters.Inbox:
		return fmt.Errorf("%w: NSQ has no such kind of address", errors.ErrUnsupported)
	case a.Kind != adapters.Queue && subject.Wild(a.Name):
		return fmt.Errorf("%w: NSQ has no wildcards; bind each topic by its name", errors.ErrUnsupported)
	case a.Kind == adapters.Survey && !nsq.IsValidTopicName(topicOf(a)):
		return fmt.Errorf("%w: on NSQ a survey's name is up to %d letters, digits, dots, hyphens and underscores",
			adapters.ErrInvalidName, maxName-len(ephemeral))
	case !nsq.IsValidTopicName(topicOf(a)):
		return fmt.Errorf("%w: an NSQ topic's name is %s", adapters.ErrInvalidName, nameRule)
	case a.Group != "" && !isLasting(a.Group):
		return fmt.Errorf("%w: on NSQ a group's name is %s", adapters.ErrInvalidName, nameRule)
	case isStored(a) && !isLasting(a.Name):
		// Unsupported as well, so that an ephemeral topic can do without a failure queue.
		return fmt.Errorf("%w: storing in an ephemeral NSQ topic is an %w; drop %s, or use a Topic with no Group",
			adapters.ErrInvalidName, errors.ErrUnsupported, ephemeral)
	}
	return nil
}
