package codec

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/url"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

// event has an interface field, whose types a stream defines as it meets them.
type event struct {
	Seq   int
	Data  any
	Attrs map[string]any
	Next  *event
}

func init() {
	for _, v := range []any{order{}, line{}, event{}, &node{}, time.Time{}, []any{}, map[string]any{}} {
		gob.Register(v)
	}
}

func sampleEvents() []event {
	return []event{
		{},
		{Data: "text", Attrs: map[string]any{"n": 1}},
		{Data: event{Data: event{Data: line{SKU: "nested"}}}},
		{Data: sampleOrder(1), Seq: 1},
		{Data: []any{nil, chain(2), line{Qty: 1}, []string{"a"}, 2i}},
		{Attrs: map[string]any{"at": time.Unix(1, 0).UTC()}, Next: &event{Data: map[string]any{"l": line{Qty: 2}}}},
	}
}

func plainGob(t testing.TB, v any) []byte {
	t.Helper()
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(v); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

// interoperates checks both directions against plain gob, cold and then warm.
func interoperates[T any](t *testing.T, values ...T) {
	t.Helper()
	c := newGob[T]()
	for range 3 {
		for _, v := range values {
			body := encode(t, c, v)
			var got T
			dec := gob.NewDecoder(bytes.NewReader(body))
			if err := dec.Decode(&got); err != nil || !reflect.DeepEqual(got, v) {
				t.Errorf("a plain decoder read %+v, %v; want %+v", got, err, v)
			}
			if err := dec.Decode(&got); !errors.Is(err, io.EOF) {
				t.Errorf("after the value: %v, want EOF", err)
			}
			wantDecoded(t, c, body, v)
			wantDecoded(t, c, plainGob(t, v), v)
		}
	}
}

func TestGobInteroperates(t *testing.T) {
	interoperates(t, sampleOrder(1), order{}, sampleOrder(2))
	interoperates(t, sampleEvents()...)
	interoperates(t, 0, -1, 1<<40)
	interoperates(t, "", "text", strings.Repeat("x", 2*gobKeepLimit))
	interoperates(t, struct{}{})
	interoperates(t, [2]byte{1, 2})
	interoperates(t, time.Unix(5, 0).UTC())
	interoperates(t, big.NewInt(7))
	interoperates(t, chain(1), chain(3))
	interoperates(t, map[Base][]complex128{{1}: {1i}})
	interoperates(t, []any{line{}}, []any{sampleOrder(1), line{Qty: 1}})
	interoperates(t, tree{Kids: []tree{{Index: map[string]*tree{"a": {}}}}})
	interoperates(t, struct{ A, B *time.Time }{A: new(time.Unix(5, 0).UTC())})
}

func TestGobBodyDependsOnlyOnTheValue(t *testing.T) {
	for _, v := range []order{sampleOrder(1), sampleOrder(2)} {
		if got, want := encode(t, Gob[order](), v), plainGob(t, v); !bytes.Equal(got, want) {
			t.Errorf("Append = %q; a plain encoder writes %q", got, want)
		}
	}
	warm := newGobWriter[event](true)
	for _, v := range append(sampleEvents(), sampleEvents()...) {
		got, err := warm.append(nil, v)
		want, wantErr := newGobWriter[event](true).append(nil, v)
		if err != nil || wantErr != nil || !bytes.Equal(got, want) {
			t.Errorf("a warm writer gives %q, %v; a new one %q, %v", got, err, want, wantErr)
		}
	}
}

// Two senders that both gave id 64 to a struct, with its fields in another order.
const (
	senderAB = "\x1a\x7f\x03\x01\x01\x01P\x01\xff\x80\x00\x01\x02\x01\x01A\x01\x04\x00\x01\x01B\x01\x04\x00\x00\x00"
	senderBA = "\x1a\x7f\x03\x01\x01\x01P\x01\xff\x80\x00\x01\x02\x01\x01B\x01\x04\x00\x01\x01A\x01\x04\x00\x00\x00"
	oneTwo   = "\x07\xff\x80\x01\x02\x01\x04\x00"
)

type pair struct{ A, B int }

func TestGobTellsSendersApart(t *testing.T) {
	for range 3 {
		wantDecoded(t, Gob[pair](), []byte(senderAB+oneTwo), pair{A: 1, B: 2})
		wantDecoded(t, Gob[pair](), []byte(senderBA+oneTwo), pair{A: 2, B: 1})
		wantError(t, decodeError(Gob[pair](), oneTwo), "does not define")
	}
}

func TestGobReadsOtherVersions(t *testing.T) {
	type older struct{ ID int32 }
	type newer struct {
		Extra    any
		Customer *string
		ID       int
		Index    map[string][]line
	}
	next := newer{line{Qty: 1}, new("c"), 2, map[string][]line{"k": {{}}}}
	for range 3 {
		wantDecoded(t, Gob[order](), plainGob(t, older{1}), order{ID: 1})
		wantDecoded(t, Gob[order](), plainGob(t, next), order{ID: 2, Customer: "c"})
		wantDecoded(t, Gob[order](), encode(t, Gob[newer](), next), order{ID: 2, Customer: "c"})
		wantError(t, decodeError(Gob[order](), string(plainGob(t, struct{ ID string }{secret}))), "wrong type", "ID")
		wantError(t, decodeError(Gob[order](), string(plainGob(t, pair{}))), "no fields matched")
		wantError(t, decodeError(Gob[older](), string(plainGob(t, order{ID: 1 << 40}))), `"ID" out of range`)
	}
}

// Plain gob reads the first of these values as {A: 4}, with no error.
func TestGobRefusesWhatItWouldSkipWrongly(t *testing.T) {
	type newer struct {
		Added      []any
		A, B, C, D int
		Box        any
		Kept       []any
	}
	type older struct {
		A, B, C, D int
		Kept       []any
	}
	for range 2 {
		wantError(t, decodeError(Gob[older](), string(plainGob(t, newer{Added: []any{nil}, B: 1, C: 3, D: 4}))), `field "Added"`)
		wantError(t, decodeError(Gob[[]map[int]*older](), string(plainGob(t, []map[int]newer{{1: {Added: []any{nil}}}}))), `field "Added"`)

		v := newer{Added: []any{1}, B: 1, Box: []any{nil, line{}}, Kept: []any{nil}}
		wantDecoded(t, Gob[older](), encode(t, Gob[newer](), v), older{B: 1, Kept: []any{nil}})
		wantError(t, decodeError(Gob[older](), string(plainGob(t, v))), `field "Box"`)
	}
}

func TestGobRefusesPartsAndExtras(t *testing.T) {
	c := Gob[event]()
	wantError(t, decodeError(c, ""), "empty")
	wantError(t, decodeError(c, `{"Seq":1}`), "not a valid codec.event")
	for _, v := range sampleEvents() {
		for _, body := range []string{string(encode(t, c, v)), string(plainGob(t, v))} {
			for n := 1; n < len(body); n++ {
				wantError(t, decodeError(c, body[:n]), "cut off")
			}
			wantError(t, decodeError(c, body+"\x00"), "more data after its value")
			wantError(t, decodeError(c, body+body), "more data after its value")
			wantDecoded(t, c, []byte(body), v)
		}
	}
	// Plain gob accepts both of these, whose lengths are in order.
	wantError(t, decodeError(Gob[pair](), senderAB+"\x04\xff\x80\x01\x02"), "ends early")
	wantError(t, decodeError(Gob[pair](), senderAB+"\x06\xff\x80\x01\x02\x00\x00"), "more data")
}

func TestGobRefusesFalseSizesCheaply(t *testing.T) {
	body := plainGob(t, map[int64]int64{1: 1 << 30})
	entries := []byte("\x01\x02\xfc\x80\x00\x00\x00") // the count, a key and a value
	lie := bytes.Replace(body, entries, []byte("\xfc\x08\x00\x00\x00\x02\x02"), 1)
	c := Gob[map[int64]int64]()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	wantError(t, decodeError(c, string(lie)), "ends early")
	wantError(t, decodeError(c, "\xfc\x3f\xff\xff\xff"), "cut off")
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 1<<20 {
		t.Errorf("refusing took %d bytes", n)
	}
	wantError(t, decodeError(Gob[node](), string(plainGob(t, chain(MaxDepth+1)))), "10000 levels")
}

type (
	sealed struct{ Text string }
	fussy  struct{ Panic bool }
)

func (s sealed) MarshalBinary() ([]byte, error) { return []byte(s.Text), nil }
func (fussy) MarshalBinary() ([]byte, error)    { return nil, fmt.Errorf("%w: %s", errRefused, secret) }
func (*fussy) UnmarshalBinary(b []byte) error   { panic(string(b)) }

func TestGobErrors(t *testing.T) {
	type unregistered struct{ S string }
	c := Gob[event]()
	wantError(t, appendError(c, event{Data: []any{line{}, unregistered{secret}}}), "codec.unregistered", "gob.Register")
	wantDecoded(t, c, encode(t, c, event{Data: line{Qty: 1}}), event{Data: line{Qty: 1}})

	renamed := strings.Replace(string(plainGob(t, event{Data: line{SKU: secret}})), "codec.line", "codec.lost", 1)
	wantError(t, decodeError(c, renamed), "codec.lost", "gob.Register")
	wantError(t, appendError(Gob[*order](), nil), "nil pointer")
	wantError(t, appendError(Gob[[]*order](), []*order{nil}), "nil element")

	text := string(plainGob(t, sealed{"http://[" + secret}))
	wantError(t, decodeError(Gob[url.URL](), text), "encoding method")
	wantError(t, decodeError(Gob[fussy](), text), "panicked")
	err := appendError(Gob[fussy](), fussy{})
	if wantError(t, err, "encoding method"); !errors.Is(err, errRefused) {
		t.Errorf("%v does not wrap the method's error", err)
	}
}

func TestGobCacheIsBounded(t *testing.T) {
	r := newGobReader[order](false)
	for _, size := range []int{1, gobKeepLimit / 8, gobKeepLimit} {
		for i := range 2 * maxGobStreams {
			v := reflect.New(reflect.StructOf([]reflect.StructField{
				{Name: "Customer", Type: reflect.TypeFor[string]()},
				{Name: fmt.Sprint("Version", i), Type: reflect.TypeFor[int]()},
			})).Elem()
			v.Field(0).SetString(strings.Repeat("x", size))
			if got, err := r.decode(plainGob(t, v.Interface())); err != nil || len(got.Customer) != size {
				t.Fatalf("version %d: %d bytes, %v", i, len(got.Customer), err)
			}
			held := 0
			for _, s := range r.streams {
				held += s.size
			}
			if len(r.streams) > maxGobStreams || held > gobKeepLimit || held != r.held {
				t.Fatalf("%d decoders hold %d bytes, counted as %d", len(r.streams), held, r.held)
			}
		}
	}
}
