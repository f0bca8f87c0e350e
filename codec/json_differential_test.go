package codec

import (
	"bytes"
	"encoding/json"
	"flag"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	gojson "github.com/goccy/go-json"
)

var seeds = flag.Uint64("seeds", 1000, "how many random types the differential test tries")

// TestJSONMatchesStandardLibrary guards the choice of go-json. A type made at
// run time cannot be a type argument, so it is written through JSON[any] and
// read by the calls that Decode makes.
func TestJSONMatchesStandardLibrary(t *testing.T) {
	for seed := range *seeds {
		m := newMaker(seed)
		typ := m.typ(3)
		if err := checkType("JSON", reflect.SliceOf(typ), "", jsonRule); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for range 4 {
			v := m.value(typ, 6).Interface()
			want, wantErr := json.Marshal(v)
			got, err := JSON[any]().Append(nil, v)
			if (err == nil) != (wantErr == nil) || !bytes.Equal(got, want) {
				t.Fatalf("seed %d: %v\n got %s, %v\nwant %s, %v", seed, typ, got, err, want, wantErr)
			}
			if err != nil {
				continue
			}
			compareReading(t, seed, typ, want)
			for range 6 {
				compareReading(t, seed, typ, []byte(m.damage(string(want))))
			}
		}
	}
}

func compareReading(t *testing.T, seed uint64, typ reflect.Type, body []byte) {
	t.Helper()
	if !utf8.Valid(body) {
		return
	}
	got, want := reflect.New(typ), reflect.New(typ)
	err, wantErr := gojson.Unmarshal(body, got.Interface()), json.Unmarshal(body, want.Interface())
	if knownDifference(err, wantErr) {
		return
	}
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got.Interface(), want.Interface()) {
		t.Fatalf("seed %d: %v from %s\n got %+v, %v\nwant %+v, %v", seed, typ, body, got.Elem(), err, want.Elem(), wantErr)
	}
	if err != nil {
		text := explainJSONBody(typ, body, err).Error()
		if strings.Contains(strings.ToLower(text), secret) || strings.Contains(text, "the body does not fit") {
			t.Fatalf("seed %d: %v from %s: the error quotes the body or names no place: %s", seed, typ, body, text)
		}
	}
}

// knownDifference recognises the two ways in which go-json departs from the
// standard library. Both concern a malformed number under the string option: it
// reads ".5" and "+1" as numbers, and refuses "1x" as a json.Number.
func knownDifference(err, wantErr error) bool {
	if err != nil {
		return wantErr == nil && strings.HasSuffix(err.Error(), "json.Number: invalid syntax")
	}
	return wantErr != nil && looseNumber.MatchString(wantErr.Error())
}

var looseNumber = regexp.MustCompile(`,string struct tag, trying to unmarshal "[.+]\d`)

func FuzzJSONDecode(f *testing.F) {
	c := JSON[assorted]()
	f.Add(encode(f, c, assorted{order: sampleOrder(1), ByID: map[int]string{1: "é"}, Any: []any{1, "x"}}))
	f.Add([]byte("\uFEFF" + `{"ByName":{"a":{"SKU":"\ud83d\ude00"}},"Pair":[1,2,3],"Addr":"::1","id":1,"ID":2} `))
	f.Add([]byte(`{"Picky":"x","Quoted":"-"}`))
	f.Add([]byte(" null"))
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := c.Decode(body)
		var want *assorted
		wantErr := json.Unmarshal(bytes.TrimPrefix(body, utf8BOM), &want)
		valid := wantErr == nil && want != nil && utf8.Valid(body)
		if knownDifference(err, wantErr) {
			return
		}
		if (err == nil) != valid || valid && !reflect.DeepEqual(got, *want) {
			t.Fatalf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
		}
	})
}
