package natsmq

import (
	"fmt"
	"net/url"
	"testing"
)

func TestLearnedMembers(t *testing.T) {
	m := members{seeds: []*url.URL{{Scheme: "tls", User: url.UserPassword("u", "p"), Host: "seed.test:1"}}}
	seed := m.endpoints(false)[0]
	m.learn(seed, []string{"tls://192.0.2.1:2", "tls://other.test:3", "tls://seed.test:1"})
	m.learn(seed, []string{"tls://192.0.2.1:2"})
	got := ""
	for _, e := range m.endpoints(true) {
		got += fmt.Sprintln(e.address, "as", e.url)
	}
	const want = "seed.test:1 as tls://u:p@seed.test:1\n" +
		"192.0.2.1:2 as tls://u:p@seed.test:1\n" +
		"other.test:3 as tls://u:p@other.test:3\n"
	if got != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
}
