package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// RabbitMQConfig adjusts a node.
type RabbitMQConfig struct {
	// Settings are the entries of rabbitmq.conf. For TLS, take a port from [ReservePort] and set listeners.ssl.default
	// to its Addr.
	Settings map[string]string
	// Plugins are enabled from the start.
	Plugins []string
	// Join is a running node with which this one forms a cluster.
	Join *RabbitMQ
}

// RabbitMQ is a private node with the user guest, password guest. It shares nothing with other nodes on the machine
// and dies with this process.
type RabbitMQ struct {
	*lifecycle
	install     installation
	epmd        *epmd
	releaseEpmd func()
	vm          *vm // of the latest start; guarded by lifecycle.mu
}

// StartRabbitMQ boots a node, which takes some seconds. See [FindRabbitMQ] and [ErrNoRabbitMQ].
func StartRabbitMQ(adjust ...func(*RabbitMQConfig)) (*RabbitMQ, error) {
	install, err := findInstallation()
	if err != nil {
		return nil, err
	}
	r := &RabbitMQ{install: install, releaseEpmd: func() {}}
	if r.lifecycle, err = newLifecycle("rabbitmq", 2, r.boot); err != nil {
		return nil, err
	}
	config := RabbitMQConfig{Settings: map[string]string{
		"listeners.tcp.default":           r.Addr(),
		"distribution.listener.interface": loopback,
		"log.console":                     "true",
		"log.console.level":               "warning",
		"log.file":                        "false",
	}}
	for _, f := range adjust {
		f(&config)
	}
	if err := r.setUp(config); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *RabbitMQ) setUp(config RabbitMQConfig) (err error) {
	if config.Join != nil {
		r.epmd = config.Join.epmd.share()
	} else if r.epmd, err = startEpmd(r.install); err != nil {
		return err
	}
	r.releaseEpmd = sync.OnceFunc(r.epmd.release)

	var conf strings.Builder
	for key, value := range config.Settings {
		fmt.Fprintf(&conf, "%s = %s\n", key, value)
	}
	for name, content := range map[string]string{
		"rabbitmq.conf":   conf.String(),
		"enabled_plugins": "[" + strings.Join(config.Plugins, ",") + "].\n",
		".erlang.cookie":  r.epmd.cookie,
	} {
		if err := os.WriteFile(r.file(name), []byte(content), 0o600); err != nil {
			return fmt.Errorf("configure RabbitMQ: %w", err)
		}
	}
	if err := r.Start(); err != nil || config.Join == nil {
		return err
	}
	for _, args := range [][]string{{"stop_app"}, {"join_cluster", config.Join.Node()}, {"start_app"}} {
		if _, err := r.Ctl(args...); err != nil {
			return err
		}
	}
	return nil
}

func (r *RabbitMQ) boot() (func() error, error) {
	v, err := startVM(r.command(context.Background(), "rabbitmq-server"), r.file("log"))
	if err != nil {
		return nil, err
	}
	r.vm = v
	return v.stop, nil
}

// Node is the node's Erlang name.
func (r *RabbitMQ) Node() string { return fmt.Sprintf("chanmq%d@localhost", r.ports[0].Number) }

// Kill ends the node as a crash would. Start brings it back.
func (r *RabbitMQ) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halt != nil {
		r.vm.kill()
		r.halt = nil
	}
}

// Close kills the node, since its data is about to go, and frees what it had.
func (r *RabbitMQ) Close() error {
	r.Kill()
	defer r.releaseEpmd()
	return r.lifecycle.Close()
}

// Ctl runs rabbitmqctl against the node and returns its output.
func (r *RabbitMQ) Ctl(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := r.command(ctx, "rabbitmqctl", append([]string{"--quiet"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl: %w: %s", err, out)
	}
	return string(out), nil
}

// Eval evaluates an Erlang expression, without its full stop, in the node and returns the printed value. It is
// "rabbitmqctl eval" without the second that rabbitmqctl takes to start.
func (r *RabbitMQ) Eval(expr string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halt == nil {
		return "", errors.New("evaluate in RabbitMQ: the node is stopped")
	}
	value, err := r.vm.eval(expr)
	if err != nil {
		return "", fmt.Errorf("evaluate in RabbitMQ: %w", err)
	}
	return value, nil
}

// AddVhost makes a virtual host in which guest may do anything.
func (r *RabbitMQ) AddVhost(name string) error {
	_, err := r.Eval(fmt.Sprintf(`Host = <<%q/utf8>>, All = <<".*">>, Guest = <<"guest">>,
		ok = rabbit_vhost:add(Host, Guest),
		ok = rabbit_auth_backend_internal:set_permissions(Guest, Host, All, All, All, Guest)`, name))
	return err
}

// DeleteVhost removes a virtual host and all that is in it.
func (r *RabbitMQ) DeleteVhost(name string) error {
	_, err := r.Eval(fmt.Sprintf(`ok = rabbit_vhost:delete(<<%q/utf8>>, <<"guest">>)`, name))
	return err
}

func (r *RabbitMQ) file(name string) string { return filepath.Join(r.dir, name) }

// command prepares one of RabbitMQ's scripts to act on this node alone.
func (r *RabbitMQ) command(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(r.install.scripts, script), args...)
	cmd.Dir = r.dir
	cmd.Env = append(r.install.environ(),
		"HOME="+r.dir,
		"ERL_EPMD_PORT="+strconv.Itoa(r.epmd.port.Number),
		"ERL_CRASH_DUMP_SECONDS=0",
		// These reach every Erlang machine, the short-lived ones that RabbitMQ starts included.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME="+r.Node(),
		"RABBITMQ_DIST_PORT="+strconv.Itoa(r.ports[1].Number),
		"RABBITMQ_CTL_DIST_PORT_MIN=0",
		"RABBITMQ_CTL_DIST_PORT_MAX=0",
		"RABBITMQ_CONF_ENV_FILE="+r.file("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+r.file("rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES="+r.file("conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+r.file("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+r.file("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+r.file("data"),
		"RABBITMQ_LOG_BASE="+r.file("logs"),
		// The script then becomes the Erlang machine instead of its parent, so signals reach the node itself.
		"RABBITMQ_ALLOW_INPUT=1",
		// In place of the defaults, which pin schedulers to cores and size tables for a million processes.
		"RABBITMQ_SERVER_ERL_ARGS=+Bd +pc unicode +zdbbl 128000",
	)
	return cmd
}
