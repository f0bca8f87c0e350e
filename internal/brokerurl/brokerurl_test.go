package brokerurl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chanmq/chanmq/internal/brokerurl"
)

func TestParse(t *testing.T) {
	for list, want := range map[string]string{
		"nats://a:1":                     "[nats://a:1]",
		" NATS://a:1\r\n":                "[nats://a:1]",
		"\ufeffnats://a:1":               "[nats://a:1]",
		"mem://":                         "[mem:]",
		"nats://a:1, Nats://b:2":         "[nats://a:1 nats://b:2]",
		"amqp://u:p,q@a:1, [::1]:2/v?x=": "[amqp://u:p,q@a:1/v?x= amqp://u:p,q@[::1]:2/v?x=]",
		"amqp://u:p@ss@a":                "[amqp://u:p%40ss@a]",
	} {
		if urls, err := brokerurl.Parse(list); err != nil || fmt.Sprint(urls) != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", list, urls, err, want)
		}
	}
}

func TestErrorsNameTheCauseAndHideThePassword(t *testing.T) {
	for list, cause := range map[string]string{
		"":                                      "scheme",
		"u:hunter2@localhost:4222":              "scheme",
		"nats://u:hunter2@a,nsq://b":            "every URL",
		"amqp://u:12/hunter2@a":                 "percent-encode",
		"amqp://u:hunter2#@a":                   "percent-encode",
		"amqp://u:hunter2%zz@a":                 "percent-encode",
		"amqp://u:hunter2 x@a":                  "percent-encode",
		"amqp://u:hunter2":                      "numeric port",
		"amqp://u:hunter2@a:99999":              "65535",
		"amqp://u:hunter2@a,":                   "empty entry",
		"amqp://u:hunter2@a?x=%zz":              "query",
		"amqp://u:hunter2,x://y@a":              "numeric port",
		"nats://" + strings.Repeat("a,", 1<<16): "over",
	} {
		_, err := brokerurl.Parse(list)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%.40q): %v; want a mention of %q", list, err, cause)
		}
	}
}

// FuzzParse checks that what Parse accepts means the same when written out again.
func FuzzParse(f *testing.F) {
	f.Add("amqp://u:p%2F@a:1,[::1]:2/v?x=1")
	f.Add(" nats://a , nats://b\n")
	f.Fuzz(func(t *testing.T, list string) {
		urls, _ := brokerurl.Parse(list)
		for _, u := range urls {
			if u.Host == "" {
				continue
			}
			plain := u.Scheme + "://" + strings.ReplaceAll(u.Host, "%", "%25")
			if again, err := brokerurl.Parse(plain); err == nil && again[0].Port() != u.Port() {
				t.Errorf("%q has port %q, and then %q", list, u.Port(), again[0].Port())
			}
			if u.Scheme != strings.ToLower(u.Scheme) || u.Fragment != "" || u.Opaque != "" {
				t.Errorf("%q became %#v", list, u)
			}
		}
	})
}
