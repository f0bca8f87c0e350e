package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/chanmq/chanmq/internal/servers"
)

// shown names the modules whose versions bear on the figures.
var shown = map[string]string{
	"github.com/nats-io/nats-server/v2":          "nats-server",
	"github.com/nats-io/nats.go":                 "nats.go",
	"github.com/nsqio/nsq":                       "nsqd",
	"github.com/nsqio/go-nsq":                    "go-nsq",
	"github.com/rabbitmq/amqp091-go":             "amqp091-go",
	"github.com/goccy/go-json":                   "go-json",
	"github.com/ThreeDotsLabs/watermill":         "Watermill",
	"github.com/ThreeDotsLabs/watermill-amqp/v3": "watermill-amqp",
	"github.com/ThreeDotsLabs/watermill-nats/v2": "watermill-nats",
	"gocloud.dev":                                "Go CDK",
}

// printSetting says where and with what the figures are taken. It drops
// RabbitMQ from the run if that is not installed.
func (r *runner) printSetting(args []string) error {
	versions := []string{runtime.Version()}
	if slices.Contains(r.schemes(), rabbitMQ.scheme) {
		switch version, err := r.farm.RabbitMQVersion(); {
		case errors.Is(err, servers.ErrNoRabbitMQ):
			versions = append(versions, "no RabbitMQ (not installed, so left out)")
			r.systems = slices.DeleteFunc(r.systems, func(s *system) bool { return s == rabbitMQ })
		case err != nil:
			return fmt.Errorf("start RabbitMQ, which -brokers can leave out: %w", err)
		default:
			versions = append(versions, "RabbitMQ "+version)
		}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if name := shown[module.Path]; name != "" {
				versions = append(versions, name+" "+strings.TrimPrefix(module.Version, "v"))
			}
		}
	}
	if slices.Contains(r.schemes(), httpSQS.scheme) {
		server := "a real HTTPSQS"
		if r.httpsqs == "" {
			server = "chanmq's test server for HTTPSQS"
		}
		versions = append(versions, server)
	}
	fmt.Fprintf(r.out, "- Command: `%s`\n- Hardware: %d cores of %s, %s/%s, shared by clients and brokers\n- Software: %s\n",
		command(args), runtime.GOMAXPROCS(0), processor(), runtime.GOOS, runtime.GOARCH, strings.Join(versions, ", "))
	return nil
}

var (
	plainWord = regexp.MustCompile(`^[\w./:,=@-]+$`)
	userInfo  = regexp.MustCompile(`://.*@`)
	modelName = regexp.MustCompile(`(?m)^model name\s*:\s*(.+)$`)
)

// command returns what to type to repeat the run, less any password.
func command(args []string) string {
	words := []string{"go -C bench run ."}
	for _, arg := range args {
		if arg = userInfo.ReplaceAllString(arg, "://:PASSWORD@"); !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if found := modelName.FindSubmatch(info); found != nil {
		return string(found[1])
	}
	return "an unknown processor"
}
