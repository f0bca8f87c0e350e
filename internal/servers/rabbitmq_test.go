package servers_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chanmq/chanmq/internal/servers"
)

func needRabbitMQ(t *testing.T) {
	t.Helper()
	if _, err := servers.FindRabbitMQ(); errors.Is(err, servers.ErrNoRabbitMQ) {
		t.Skip(err)
	}
}

func TestFindRabbitMQ(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "PATH"} {
		t.Setenv(name, home)
	}
	t.Setenv("CHANMQ_RABBITMQ", "")
	t.Setenv("CHANMQ_REQUIRE_RABBITMQ", "")
	wantError := func(skippable bool) {
		t.Helper()
		if _, err := servers.FindRabbitMQ(); err == nil || errors.Is(err, servers.ErrNoRabbitMQ) != skippable {
			t.Errorf("got %v, want an error with skippable=%v", err, skippable)
		}
	}
	wantError(true)
	t.Setenv("CHANMQ_REQUIRE_RABBITMQ", "1")
	wantError(false)

	cache, err := os.UserCacheDir()
	check(t, err)
	wantFound := func(path string) {
		t.Helper()
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, nil, 0o700))
		if got, err := servers.FindRabbitMQ(); got != path {
			t.Errorf("found %q, %v; want %q", got, err, path)
		}
	}
	wantFound(filepath.Join(cache, "chanmq", "rabbitmq-4.2", "bin", "rabbitmq-server"))
	wantFound(filepath.Join(home, "rabbitmq-server"))

	chosen := filepath.Join(home, "chosen")
	t.Setenv("CHANMQ_RABBITMQ", chosen)
	wantError(false) // a mistyped path does not fall back to another version
	wantFound(chosen)
}

func TestRabbitMQCluster(t *testing.T) {
	needRabbitMQ(t)
	first, err := servers.StartRabbitMQ()
	closeLater(t, first, err)
	second, err := servers.StartRabbitMQ(func(c *servers.RabbitMQConfig) {
		c.Join = first
		c.Settings["channel_max"] = "77"
	})
	closeLater(t, second, err)

	check(t, first.AddVhost("shared"))
	second.Kill()
	if _, err := second.Eval("ok"); err == nil {
		t.Error("a killed node evaluated an expression")
	}
	check(t, second.Start())
	conn, err := amqp.Dial("amqp://" + second.Addr() + "/shared")
	check(t, err)
	defer conn.Close()
	if got := conn.Config.ChannelMax; got != 77 {
		t.Errorf("channel_max is %d, want 77", got)
	}

	if _, err := first.Eval("1 = 2"); err == nil || !strings.Contains(err.Error(), "badmatch") {
		t.Errorf("a failing expression returned %v", err)
	}
	if got, err := first.Eval("1 + 2"); got != "3" {
		t.Errorf("1 + 2 is %q, %v", got, err)
	}
}

func TestRabbitMQWithBadSettingsSaysWhy(t *testing.T) {
	needRabbitMQ(t)
	_, err := servers.StartRabbitMQ(func(c *servers.RabbitMQConfig) { c.Settings["no_such_setting"] = "1" })
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Fatalf("got %v, want an error that names the setting", err)
	}
}

func TestRabbitMQDiesWithItsParent(t *testing.T) {
	needRabbitMQ(t)
	if os.Getenv("CHANMQ_TEST_PARENT") != "" {
		node, err := servers.StartRabbitMQ()
		closeLater(t, node, err)
		epmd, err := node.Eval(`list_to_integer(os:getenv("ERL_EPMD_PORT"))`)
		check(t, err)
		fmt.Printf("listening %s 127.0.0.1:%s\n", node.Addr(), epmd)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "CHANMQ_TEST_PARENT=1", "TMPDIR="+t.TempDir())
	_, err := parent.StdinPipe()
	check(t, err)
	out, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	check(t, parent.Process.Kill())
	_ = parent.Wait()

	addrs, ok := strings.CutPrefix(line, "listening ")
	if !ok {
		t.Fatalf("the parent said %q", line)
	}
	for addr := range strings.FieldsSeq(addrs) {
		eventually(t, addr+" is free", func() bool {
			listener, err := net.Listen("tcp", addr)
			return err == nil && listener.Close() == nil
		})
	}
}
