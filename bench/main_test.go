package main

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chanmq/chanmq/bench/internal/peer"
	"github.com/chanmq/chanmq/bench/internal/trial"
)

func TestEverySectionRunsInMemory(t *testing.T) {
	var out, log strings.Builder
	svg := filepath.Join(t.TempDir(), "job.svg")
	args := []string{"-brokers", "mem", "-rounds", "1", "-time", "10ms", "-bindings", "10", "-chart", svg}
	if err := run(t.Context(), args, &out, &log); err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	for _, table := range tables {
		if !regexp.MustCompile(`(?s)## ` + table.title + `\n[^|]*\|[^\n]*\n\|[^\n]*\n\|[^\n]*\d`).MatchString(out.String()) {
			t.Errorf("no figures under %q in:\n%s", table.title, &out)
		}
	}
	data, err := os.ReadFile(svg)
	if err != nil {
		t.Fatal(err)
	}
	var drawing struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(data, &drawing); err != nil || !slices.Contains(drawing.Texts, memory.title) {
		t.Errorf("the chart has the texts %q, and the error %v", drawing.Texts, err)
	}
}

// faulty is a broker that passes the tenth body through fault.
func faulty(fault func([]byte) [][]byte) func(*trial.T) {
	return live(orders, viaPeer(func(_ *trial.T, _ string, receive func([]byte)) func([]byte) error {
		sent := 0
		return func(body []byte) error {
			bodies := [][]byte{body}
			if sent++; sent == 10 {
				bodies = fault(body)
			}
			for _, b := range bodies {
				receive(b)
			}
			return nil
		}
	}, 1, stdJSON[Order]()))
}

func TestFaultsAreCaught(t *testing.T) {
	for want, fault := range map[error]func([]byte) [][]byte{
		trial.ErrLost:       func([]byte) [][]byte { return nil },
		trial.ErrDuplicated: func(b []byte) [][]byte { return [][]byte{b, b} },
		trial.ErrDamaged:    func(b []byte) [][]byte { return [][]byte{[]byte(strings.Replace(string(b), "0.75", "0.76", 1))} },
	} {
		plan := trial.Plan{Count: 20, Limit: time.Minute}
		if errors.Is(want, trial.ErrLost) { // which shows only at the limit
			plan.Limit = time.Second
		}
		if _, err := trial.New(plan, "").Run(t.Context(), faulty(fault)); !errors.Is(err, want) {
			t.Errorf("got %v, want a value to be %v", err, want)
		}
	}
}

func TestFailedContenderSparesTheRest(t *testing.T) {
	var out strings.Builder
	r := &runner{config: &config{systems: []*system{memory}, pattern: regexp.MustCompile(""), time: time.Millisecond}, out: &out, log: io.Discard}
	broken := *jobTable
	broken.matches = func(*config, *system) []match {
		return []match{{count: 20, contenders: []contender{
			{name: "bad", role: rolePeer, run: faulty(func(b []byte) [][]byte { return [][]byte{b, b} })},
			{name: "good", versus: rolePeer, target: 2, run: live(orders, viaPeer(peer.WatermillMemory, 1, stdJSON[Order]()))},
		}}}
	}
	rows := r.runTable(t.Context(), &broken)
	if len(r.failures) != 1 || len(rows[1].results) != broken.rounds ||
		!strings.Contains(out.String(), "| bad | **failed** |") || !strings.HasSuffix(out.String(), "|  | 2× |\n") {
		t.Errorf("got the failures %v and:\n%s", r.failures, &out)
	}
}

func TestRunSelectsBaselinesUnlessAlone(t *testing.T) {
	for flags, want := range map[string]string{
		"":       "wide    nsq/relay/Pipe\nwide    nsq/relay/tuned by hand\n",
		"-alone": "wide    nsq/relay/Pipe\n",
	} {
		var out strings.Builder
		err := run(t.Context(), strings.Fields("-list -brokers nsq -run Pipe "+flags), &out, io.Discard)
		if err != nil || out.String() != want {
			t.Errorf("%q: got %q and %v, want %q", flags, &out, err, want)
		}
	}
}

func TestShapesHaveTheirSize(t *testing.T) {
	checkSize(t, orders, 0)
	checkSize(t, ticks, 0)
	checkSize(t, labels, 0)
	checkSize(t, series, 8)
	checkSize(t, documents, 64)
}

func checkSize[T any](t *testing.T, s shape[T], slack int) {
	t.Helper()
	body, err := json.Marshal(s.make(7))
	if off := len(body) - s.size; err != nil || max(off, -off) > slack {
		t.Errorf("%T is %d bytes (%v), want %d", s, len(body), err, s.size)
	}
}

func TestCommandHidesPassword(t *testing.T) {
	got := command([]string{"-httpsqs=httpsqs://:s3@cret@127.0.0.1:1218", "-run", "a|b"})
	if want := "go -C bench run . -httpsqs=httpsqs://:PASSWORD@127.0.0.1:1218 -run 'a|b'"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
