package main

import (
	"fmt"
	"slices"
	"strings"

	_ "github.com/chanmq/chanmq/adapters/httpsqs"
	_ "github.com/chanmq/chanmq/adapters/natsmq"
	_ "github.com/chanmq/chanmq/adapters/nsqmq"
	_ "github.com/chanmq/chanmq/adapters/rabbitmq"
	"github.com/chanmq/chanmq/internal/httpsqsd"
	"github.com/chanmq/chanmq/internal/servers"
)

type broker struct {
	name        string
	urlPrefix   string // what comes before host:port
	oneReceiver bool   // whether a queue allows only one
	start       func() (servers.Server, error)
}

var brokers = []broker{
	{"jetstream", "jetstream://", false, func() (servers.Server, error) { return servers.StartJetStream() }},
	{"nsq", "nsq://", false, func() (servers.Server, error) { return servers.StartNSQD() }},
	{"rabbitmq", "amqp://guest:guest@", false, func() (servers.Server, error) { return servers.StartRabbitMQ() }},
	{"httpsqs", "httpsqs://", true, startHTTPSQS},
}

// reservedServer holds the claim on its port for as long as it lives.
type reservedServer struct {
	servers.Server
	port *servers.Port
}

func (s reservedServer) Close() error {
	defer s.port.Release()
	return s.Server.Close()
}

func startHTTPSQS() (servers.Server, error) {
	port, err := servers.ReservePort()
	if err != nil {
		return nil, err
	}
	server, err := httpsqsd.New(httpsqsd.Options{Addr: port.Addr()})
	if err != nil {
		port.Release()
		return nil, err
	}
	return reservedServer{server, port}, nil
}

// chooseBrokers reads a list of names with commas between them. An empty list means all.
func chooseBrokers(names string) ([]broker, error) {
	if names == "" {
		return brokers, nil
	}
	var chosen []broker
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(brokers, func(b broker) bool { return b.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown broker %q; see -help", name)
		}
		chosen = append(chosen, brokers[i])
	}
	return chosen, nil
}
