package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type order struct {
	ID       int       `json:"id"`
	Customer string    `json:"customer"`
	Placed   time.Time `json:"placed"`
	Paid     bool      `json:"paid"`
	Tags     []string  `json:"tags"`
	Lines    []line    `json:"lines"`
}

type line struct {
	SKU   string  `json:"sku"`
	Qty   int     `json:"qty"`
	Price float64 `json:"price"`
}

func sampleOrder(id int) order {
	return order{
		ID: id, Customer: "customer-000042", Placed: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Paid: true,
		Tags:  []string{"gift", "express"},
		Lines: []line{{"SKU-0001", 1, 19.99}, {"SKU-0002", 2, 5.5}, {"SKU-0003", 12, 120}},
	}
}

type node struct {
	N    int
	Next *node
}

func chain(length int) (head *node) {
	for range length {
		head = &node{N: 1, Next: head}
	}
	return head
}

// secret stands for a body's content, which no error may show.
const secret = "hunter2"

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), secret) {
		t.Errorf("error %q quotes the content", err)
	}
}

func encode[T any](t testing.TB, c Codec[T], v T) []byte {
	t.Helper()
	body, err := c.Append(nil, v)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func wantDecoded[T any](t *testing.T, c Codec[T], body []byte, want T) {
	t.Helper()
	if got, err := c.Decode(body); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Decode = %+v, %v; want %+v", got, err, want)
	}
}

func appendError[T any](c Codec[T], v T) error {
	_, err := c.Append(nil, v)
	return err
}

func decodeError[T any](c Codec[T], body string) error {
	_, err := c.Decode([]byte(body))
	return err
}

// contract checks what Codec promises, from several goroutines.
func contract[T any](t *testing.T, c Codec[T], contentType string, value func(int) T) {
	t.Helper()
	if got := c.ContentType(); got != contentType {
		t.Errorf("ContentType = %q, want %q", got, contentType)
	}
	if err := check(c); err != nil {
		t.Error(err)
	}
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			var buf []byte
			var values []T
			for i := range 100 {
				var err error
				if buf, err = c.Append(append(buf[:0], "kept"...), value(g+i)); err != nil || !bytes.HasPrefix(buf, []byte("kept")) {
					t.Errorf("Append = %q, %v", buf, err)
					return
				}
				before := bytes.Clone(buf)
				v, err := c.Decode(buf[len("kept"):])
				if err != nil || !bytes.Equal(buf, before) {
					t.Errorf("Decode failed or changed its input: %v", err)
					return
				}
				clear(buf)
				values = append(values, v)
			}
			for i, v := range values {
				if want := value(g + i); !reflect.DeepEqual(v, want) {
					t.Errorf("after later calls, a value is %+v; want %+v", v, want)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestContract(t *testing.T) {
	type blobs struct {
		Bytes []byte
		Raw   json.RawMessage
		Num   json.Number
		Keys  map[string]string
		Any   any
	}
	type name string
	text := func(i int) string { return strings.Repeat("7", i+1) }
	blob := func(i int) blobs {
		s := text(i)
		return blobs{[]byte(s), json.RawMessage(s), json.Number(s), map[string]string{s: s}, s}
	}
	contract(t, JSON[order](), "application/json", sampleOrder)
	contract(t, JSON[blobs](), "application/json", blob)
	contract(t, Gob[order](), "application/x-gob", sampleOrder)
	contract(t, Gob[blobs](), "application/x-gob", blob)
	contract(t, Raw[[]byte](), "application/octet-stream", func(i int) []byte { return []byte(text(i)) })
	contract(t, Raw[name](), "text/plain; charset=utf-8", func(i int) name { return name(text(i)) })
}

func TestRawIsTheBytes(t *testing.T) {
	for _, body := range []string{"", "\xff\x00", "\uFEFF padded \r\n"} {
		if got := encode(t, Raw[string](), body); string(got) != body {
			t.Errorf("Append(%q) = %q", body, got)
		}
		wantDecoded(t, Raw[[]byte](), []byte(body), []byte(body))
	}
}

// family links itself to its own address when it is decoded.
type family struct {
	Name string
	self *family
}

func (f family) MarshalText() ([]byte, error)    { return []byte(f.Name), nil }
func (f family) MarshalBinary() ([]byte, error)  { return f.MarshalText() }
func (f *family) UnmarshalBinary(b []byte) error { return f.UnmarshalText(b) }
func (f *family) UnmarshalText(b []byte) error {
	f.Name, f.self = string(b), f
	return nil
}

func TestMethodsMayKeepTheirReceiver(t *testing.T) {
	type holder struct{ F [1]family }
	for _, c := range []Codec[holder]{JSON[holder](), Gob[holder]()} {
		first, err := c.Decode(encode(t, c, holder{[1]family{{Name: "first"}}}))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Decode(encode(t, c, holder{[1]family{{Name: "second"}}})); err != nil {
			t.Fatal(err)
		}
		if got := first.F[0].self.Name; got != "first" {
			t.Errorf("%s: the kept address now holds %q", c.ContentType(), got)
		}
	}
}

func TestDepthAndCycles(t *testing.T) {
	type loose struct{ V any }
	ring := &node{}
	ring.Next = ring
	selfMap := map[string]any{}
	selfMap["self"] = selfMap
	selfSlice := make([]any, 1)
	selfSlice[0] = selfSlice
	var selfPointer any
	selfPointer = &selfPointer

	for _, c := range []Codec[*node]{JSON[*node](), Gob[*node]()} {
		if got, err := c.Decode(encode(t, c, chain(MaxDepth))); err != nil || !reflect.DeepEqual(got, chain(MaxDepth)) {
			t.Errorf("%s: a value at the limit did not survive: %v", c.ContentType(), err)
		}
		wantError(t, appendError(c, chain(MaxDepth+1)), "10000 levels")
		wantError(t, appendError(c, chain(30*MaxDepth)), "10000 levels")
		wantError(t, appendError(c, ring), "contains itself")
		wantDecoded(t, c, encode(t, c, chain(2)), chain(2))
	}
	for _, c := range []Codec[loose]{JSON[loose](), Gob[loose]()} {
		for _, v := range []any{selfMap, selfSlice, selfPointer, ring} {
			wantError(t, appendError(c, loose{v}), "contains itself")
		}
	}
}
