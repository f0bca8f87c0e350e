package record_test

import (
	"encoding/json"
	"maps"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

// What a release stored must open in every later one: add golden files, never edit them.
func TestGoldenHeaders(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	var golden map[string]string
	if err := json.Unmarshal(data, &golden); err != nil {
		t.Fatal(err)
	}
	user := map[string]string{"Tenant": "acme"}
	want := record.Record{
		ID: "order-1", Name: "orders.eu", Attempt: 4, NotBefore: time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC),
		Kind: "topic", Origin: "orders.*", Group: "billing", Cause: "out of stock", Key: "k1",
		FailedAt: time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC),
	}
	if got := want.Header(user); !maps.Equal(got, golden) {
		t.Errorf("wrote %v", got)
	}
	m := adapters.Message{Name: "failure.orders._.billing", ID: "copy", Header: golden}
	if got := record.Take(&m); got != want || m.Name != want.Name || m.ID != want.ID || !maps.Equal(m.Header, user) {
		t.Errorf("read %+v, and left %+v", got, m)
	}
}

func TestGoldenFailureQueues(t *testing.T) {
	for a, want := range map[adapters.Address]string{
		{Name: "orders"}:                   "failure.orders",
		{Name: "orders", Group: "billing"}: "failure.orders.billing",
		{Name: "prices.*.>", Group: "g"}:   "failure.prices._.__.g",
	} {
		if got := record.FailureQueue(a); got != want {
			t.Errorf("%+v: got %q, want %q", a, got, want)
		}
	}
}

func TestUnreadableValuesCountAsAbsent(t *testing.T) {
	m := adapters.Message{Header: map[string]string{adapters.HeaderAttempt: "-1", adapters.HeaderNotBefore: "soon"}}
	if got := record.Take(&m); got != (record.Record{}) || m.Header != nil {
		t.Errorf("read %+v, and left %v", got, m.Header)
	}
}

func TestClipKeepsTextValid(t *testing.T) {
	if got := record.Clip(strings.Repeat("张", 5000)); len(got) > 2100 || !utf8.ValidString(got) {
		t.Errorf("%d bytes, valid: %v", len(got), utf8.ValidString(got))
	}
}
