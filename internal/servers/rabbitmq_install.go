package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNoRabbitMQ means that RabbitMQ is not installed, and that nobody asked for it through CHANMQ_RABBITMQ or
// CHANMQ_REQUIRE_RABBITMQ=1. Tests skip on this error and fail on any other.
var ErrNoRabbitMQ = errors.New("RabbitMQ is not installed")

const installHint = "put rabbitmq-server on PATH or its path in CHANMQ_RABBITMQ, or let chanmq's scripts/test install it"

// FindRabbitMQ returns the path of rabbitmq-server: CHANMQ_RABBITMQ, or else the one on PATH, or else the one that
// scripts/test installed in the user's cache folder.
func FindRabbitMQ() (string, error) {
	if path := os.Getenv("CHANMQ_RABBITMQ"); path != "" {
		if _, err := exec.LookPath(path); err != nil {
			return "", fmt.Errorf("CHANMQ_RABBITMQ must be the path of rabbitmq-server: %w", err)
		}
		return filepath.Abs(path)
	}
	candidates := []string{"rabbitmq-server"}
	if cache, err := os.UserCacheDir(); err == nil {
		for _, name := range []string{"rabbitmq-4.2", "rabbitmq-debian"} {
			candidates = append(candidates, filepath.Join(cache, "chanmq", name, "bin", "rabbitmq-server"))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	if os.Getenv("CHANMQ_REQUIRE_RABBITMQ") == "1" {
		return "", errors.New("CHANMQ_REQUIRE_RABBITMQ is set, but RabbitMQ is not installed: " + installHint)
	}
	return "", fmt.Errorf("%w: %s", ErrNoRabbitMQ, installHint)
}

// installation is where RabbitMQ's programs are.
type installation struct {
	scripts string // the folder of RabbitMQ's own scripts
	path    string // a value for PATH that finds the matching Erlang first
}

// findInstallation looks past the wrappers of Debian and conda-forge, which switch to the system's user or folder.
func findInstallation() (installation, error) {
	server, err := FindRabbitMQ()
	if err != nil {
		return installation{}, err
	}
	path := filepath.Dir(server) + string(os.PathListSeparator) + os.Getenv("PATH")
	if server, err = filepath.EvalSymlinks(server); err == nil && server == "/usr/sbin/rabbitmq-server" {
		server, err = filepath.EvalSymlinks("/usr/lib/rabbitmq/bin/rabbitmq-server")
	}
	if err != nil {
		return installation{}, fmt.Errorf("find RabbitMQ's scripts: %w", err)
	}
	return installation{scripts: filepath.Dir(server), path: path}, nil
}

// environ is this process's environment, without settings that are meant for some other node.
func (i installation) environ() []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "RABBITMQ_") && !strings.HasPrefix(entry, "ERL_") {
			env = append(env, entry)
		}
	}
	return append(env, "PATH="+i.path, "LC_ALL=C.UTF-8")
}
