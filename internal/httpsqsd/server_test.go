package httpsqsd_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/chanmq/chanmq/internal/httpsqsd"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An exchange is a request to a real HTTPSQS 1.7, and its reply.
type exchange struct {
	Note, Method, Query, Pos string

	Body        []byte `json:"body_base64"`
	Status      int
	ContentType string `json:"content_type"`
	Reply       []byte `json:"reply_base64"`
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T) *httpsqsd.Server {
	s := must(httpsqsd.New(httpsqsd.Options{Password: "secret", Dir: t.TempDir()}))
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestTranscript(t *testing.T) {
	var script []exchange
	for line := range bytes.Lines(must(os.ReadFile("testdata/httpsqs-1.7-transcript.jsonl"))) {
		var e exchange
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		script = append(script, e)
	}
	if len(script) < 100 {
		t.Fatalf("the transcript has only %d exchanges", len(script))
	}
	for name, depth := range map[string]int{"one by one": 1, "pipelined": len(script)} {
		t.Run(name, func(t *testing.T) {
			c := must(net.Dial("tcp", start(t).Addr()))
			defer c.Close()
			in := bufio.NewReader(c)
			for from := 0; from < len(script); from += depth {
				var out bytes.Buffer
				for _, e := range script[from : from+depth] {
					fmt.Fprintf(&out, "%s /?%s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", e.Method, e.Query, len(e.Body), e.Body)
				}
				must(out.WriteTo(c))
				for _, e := range script[from : from+depth] {
					expect(t, in, e)
				}
			}
		})
	}
}

func expect(t *testing.T, in *bufio.Reader, e exchange) {
	t.Helper()
	resp, err := http.ReadResponse(in, nil)
	if err != nil {
		t.Fatalf("%s: %v", e.Note, err)
	}
	defer resp.Body.Close()
	const format = "%d %s, Pos %q: %q"
	got := fmt.Sprintf(format, resp.StatusCode, resp.Header.Get("Content-Type"), resp.Header.Get("Pos"), must(io.ReadAll(resp.Body)))
	if want := fmt.Sprintf(format, e.Status, e.ContentType, e.Pos, e.Reply); got != want {
		t.Errorf("%s:\n got %s\nwant %s", e.Note, got, want)
	}
}

func TestRestartKeepsQueues(t *testing.T) {
	s := start(t)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	base := "http://" + s.Addr() + "/?auth=secret&name=q&opt="
	call := func(opt string, body io.Reader) (string, error) {
		resp, err := client.Post(base+opt, "text/plain", body)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		return string(reply), err
	}
	bodies := []string{"small", strings.Repeat("large", 1<<20), "recent"}
	for _, body := range bodies {
		must(call("put", io.MultiReader(strings.NewReader(body)))) // of unknown length, so chunked
	}
	if got := must(call("put", nil)); got != "HTTPSQS_PUT_ERROR" {
		t.Errorf("put of nothing: %q", got)
	}
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	if _, err := call("get", nil); err == nil {
		t.Fatal("a stopped server answered")
	}
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	for _, want := range append(bodies, "HTTPSQS_GET_END") {
		if got := must(call("get", nil)); got != want {
			t.Errorf("got %.20q, want %.20q", got, want)
		}
	}
}

func TestMalformedRequest(t *testing.T) {
	s := start(t)
	for _, request := range []string{"hello\r\n", "POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"} {
		c := must(net.Dial("tcp", s.Addr()))
		must(io.WriteString(c, request))
		if got := must(io.ReadAll(c)); !bytes.HasPrefix(got, []byte("HTTP/1.1 400 ")) {
			t.Errorf("%q: got %q", request, got)
		}
		c.Close()
	}
}
