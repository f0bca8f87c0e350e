package rabbitmq

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/adapters/rabbitmq/internal/wire"
	"github.com/chanmq/chanmq/internal/subject"
)

const (
	defaultExchange = "amq.topic"
	surveyExchange  = "chanmq.survey"
	inboxPrefix     = "chanmq.inbox."

	// literalHash stands for the token #, which AMQP takes as a wildcard. No
	// topic has such a token of its own, since > must stand alone.
	literalHash = "<#>"
)

// Check implements adapters.Connector.
func (c *connector) Check(a adapters.Address) (adapters.Traits, error) {
	if err := c.cfg.checkAddress(a); err != nil {
		return adapters.Traits{}, err
	}
	if a.Kind == adapters.Inbox {
		return adapters.Traits{}, nil
	}
	values := a.Kind == adapters.Queue || a.Kind == adapters.Topic
	traits := adapters.Traits{
		Acks:      true,
		Stored:    c.cfg.lastingQueue(a) != "",
		Delays:    values,
		IDs:       values,
		MaxWindow: maxPrefetch,
		MaxHold:   c.cfg.ConsumerTimeout,
	}
	if prefetch := c.cfg.prefetch(c.cfg.lastingQueue(a)); prefetch > 0 {
		traits.MaxWindow = prefetch
	}
	return traits, nil
}

func (c *settings) checkAddress(a adapters.Address) error {
	var err error
	switch a.Kind {
	case adapters.Service:
		if subject.Wild(a.Name) {
			return fmt.Errorf("%w: on RabbitMQ a service is a queue, which has no wildcards; use a concrete name", errors.ErrUnsupported)
		}
		fallthrough
	case adapters.Queue:
		if err = checkText(a.Name); err == nil && strings.HasPrefix(a.Name, "amq.") {
			err = errors.New("RabbitMQ reserves names that begin with amq.; choose another")
		}
	case adapters.Topic, adapters.Survey:
		if err = subject.Check(a.Name); err == nil {
			err = checkText(c.exchange(a).bindingKey(a.Name))
		}
		if queue := c.lastingQueue(a); err == nil && queue != "" {
			if err = checkText(queue); err != nil {
				err = fmt.Errorf("the group's queue %.300q: %w", queue, err)
			}
		}
	case adapters.Inbox:
	default:
		return fmt.Errorf("%w: unknown kind of address", errors.ErrUnsupported)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", adapters.ErrInvalidName, err)
	}
	queue := c.lastingQueue(a)
	if limit := c.nameLimit(queue, c.queue(queue).quorum()); queue != "" && len(queue) > limit {
		return fmt.Errorf("%w: the queue's name takes %d bytes, and RabbitMQ can cope with %d for this queue; shorten it",
			adapters.ErrInvalidName, len(queue), limit)
	}
	return nil
}

// nameLimit is how many bytes a queue's name may take before it would cost the
// connection. RabbitMQ 3 joins a quorum queue's name to the virtual host's in 255
// bytes. RabbitMQ 4 cuts an error that quotes both to 255 characters, and then
// fails to send it if those take more bytes.
func (c *settings) nameLimit(name string, quorum bool) int {
	const errorText = 96
	joined := wire.MaxShort - max(len(c.vhost), len("%2F")) - len("_")
	switch both := name + c.vhost; {
	case utf8.RuneCountInString(both) < len(both):
		return joined - errorText
	case quorum:
		return joined
	}
	return wire.MaxShort
}

// checkText refuses a name that RabbitMQ would reject or change.
func checkText(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > wire.MaxShort:
		return fmt.Errorf("it takes %d bytes and RabbitMQ allows %d; shorten it", len(name), wire.MaxShort)
	case !utf8.ValidString(name):
		return errors.New("it is not UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("it has a control character")
	}
	return nil
}

var groupEscaper = strings.NewReplacer("%", "%25", ".", "%2E", "@", "%40")

// lastingQueue names the queue that stores an address's messages, if any does.
func (c *Config) lastingQueue(a adapters.Address) string {
	switch {
	case a.Kind == adapters.Queue || a.Kind == adapters.Service:
		return a.Name
	case a.Kind != adapters.Topic || a.Group == "":
		return ""
	}
	owner := groupEscaper.Replace(a.Group)
	if c.Exchange.Name != defaultExchange {
		owner += "@" + groupEscaper.Replace(c.Exchange.Name)
	}
	return "chanmq.group." + owner + "." + a.Name
}

// exchange returns what a topic or a survey goes through, or else nil.
func (c *Config) exchange(a adapters.Address) *Exchange {
	switch a.Kind {
	case adapters.Topic:
		return &c.Exchange
	case adapters.Survey:
		return &Exchange{Name: surveyExchange, Kind: amqp.ExchangeTopic}
	default:
		return nil
	}
}

// bindingKey translates a pattern. The # of AMQP also matches no token at all,
// so > needs a * before it.
func (e *Exchange) bindingKey(pattern string) string {
	return e.replaceToken(e.routingKey(pattern), ">", "*.#")
}

func (e *Exchange) routingKey(name string) string { return e.replaceToken(name, "#", literalHash) }
func (e *Exchange) topicName(key string) string   { return e.replaceToken(key, literalHash, "#") }

func (e *Exchange) replaceToken(name, from, to string) string {
	if !strings.Contains(name, from) || e.Kind != amqp.ExchangeTopic {
		return name
	}
	tokens := strings.Split(name, ".")
	for i, token := range tokens {
		if token == from {
			tokens[i] = to
		}
	}
	return strings.Join(tokens, ".")
}

// fit shortens a derived name that is too long for a quorum queue, and keeps it distinct.
func (c *settings) fit(name string) string {
	limit := c.nameLimit(name, true)
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("~%x", sum[:16])
	return strings.ToValidUTF8(name[:max(limit-len(suffix), 0)], "") + suffix
}
