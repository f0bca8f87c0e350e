// This package says when "go test ./..." has left RabbitMQ out. That command shows neither skips nor the output of a
// package that passes, so the notice goes to the terminal, and into the one line that is always shown: this package's
// name, followed by "[no tests to run]".
package notice_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/chanmq/chanmq/internal/servers"
)

var errLeftOut error

func TestMain(m *testing.M) {
	m.Run()
	if errLeftOut == nil {
		return
	}
	fmt.Println("testing: warning: no tests to run")
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(terminal, "The RabbitMQ tests were left out.", errLeftOut)
		terminal.Close()
	}
}

func TestRabbitMQIsInstalled(t *testing.T) {
	path, err := servers.FindRabbitMQ()
	if errors.Is(err, servers.ErrNoRabbitMQ) {
		errLeftOut = err
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Log("using", path)
}
