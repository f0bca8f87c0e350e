package codec

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
	"testing"

	"github.com/chanmq/chanmq/codec/internal/gobwire"
)

// same is reflect.DeepEqual for values that may hold NaN.
func same(a, b event) bool { return reflect.DeepEqual(a, b) || flatten(a) == flatten(b) }

func flatten(v any) string {
	switch r := indirect(reflect.ValueOf(v)); {
	case !r.IsValid():
		return "nil"
	case r.Type() == reflect.TypeFor[event](), r.Type() == reflect.TypeFor[node]():
		var parts []string
		for _, field := range r.Fields() {
			parts = append(parts, flatten(field.Interface()))
		}
		return fmt.Sprint(parts)
	case r.Kind() == reflect.Slice, r.Kind() == reflect.Map:
		parts := map[string]string{}
		for key, part := range r.Seq2() {
			parts[fmt.Sprint(key)] = flatten(part.Interface())
		}
		return fmt.Sprint(parts)
	default:
		return fmt.Sprintf("%T %v", v, r)
	}
}

// FuzzGobDecode checks that a reader that has seen other messages, good and bad,
// still reads each one as a new plain decoder does.
func FuzzGobDecode(f *testing.F) {
	for _, v := range sampleEvents() {
		f.Add(plainGob(f, v), encode(f, Gob[event](), v))
	}
	f.Add([]byte(senderAB+oneTwo), plainGob(f, struct {
		Seq   int8
		Extra map[string][2]any
	}{1, map[string][2]any{"k": {line{}, 1}}}))

	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := newGobReader[event](false)
		for _, body := range [][]byte{first, second, first, second} {
			got, err := r.decode(body)
			scanner := gobwire.NewScanner(MaxDepth)
			if _, scanErr := scanner.Scan(body, 0); scanErr != nil || scanner.Unskippable(reflect.TypeOf(got)) != "" {
				if err == nil {
					t.Fatalf("a warm reader accepted what a new one refuses: %v", scanErr)
				}
				continue // plain gob may run out of memory on it
			}
			var want event
			wantErr := plainDecode(body, &want)
			if (err == nil) != (wantErr == nil) || err == nil && !same(got, want) {
				t.Fatalf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
			}
		}
	})
}

func plainDecode(body []byte, v *event) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return gob.NewDecoder(bytes.NewReader(body)).Decode(v)
}

// FuzzGobRoundTrip checks that all four pairings of this codec and plain gob give
// one value, whatever the writer wrote before.
func FuzzGobRoundTrip(f *testing.F) {
	for seed := range uint64(50) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		m, c := newMaker(seed), newGob[event]()
		for range 8 {
			v := m.event(4)
			ours, plain := encode(t, c, v), plainGob(t, v)
			var want, got event
			if err := plainDecode(plain, &want); err != nil {
				t.Fatal(err)
			}
			if err := plainDecode(ours, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("a plain decoder read %+v, %v; want %+v", got, err, want)
			}
			wantDecoded(t, c, ours, want)
			wantDecoded(t, c, plain, want)
		}
	})
}

func (m maker) event(depth int) event {
	v := event{Seq: m.IntN(1000), Data: m.payload(depth)}
	if depth > 0 && m.IntN(2) == 0 {
		v.Attrs, v.Next = map[string]any{m.text(): m.payload(depth - 1)}, new(m.event(depth-1))
	}
	return v
}

func (m maker) payload(depth int) any {
	if depth == 0 || m.IntN(2) == 0 {
		t := pick(m, typesOf(0, "", 0.0, []byte{}, []string{}, line{}, order{}, sampleOrder(0).Placed)...)
		return pick[any](m, nil, chain(1+m.IntN(3)), m.value(t, 4).Elem().Interface(), m.value(t, 4).Elem().Interface())
	}
	switch m.IntN(3) {
	case 0:
		return m.event(depth - 1)
	case 1:
		return []any{m.payload(depth - 1), m.payload(depth - 1)}
	default:
		return map[string]any{"a": m.payload(depth - 1), "b": m.payload(depth - 1)}
	}
}
