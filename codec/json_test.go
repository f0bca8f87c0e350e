package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func TestJSONReadsUntidyBodies(t *testing.T) {
	want := sampleOrder(7)
	indented, err := json.MarshalIndent(want, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(indented)
	for _, body := range []string{
		"\uFEFF" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n",
		"\uFEFF \t\n" + clean + "  \n\n",
		strings.NewReplacer(`"id"`, `"ID"`, `"customer":`, `"Customer":`, `"sku"`, `"SkU"`).Replace(clean),
	} {
		wantDecoded(t, JSON[order](), []byte(body), want)
	}
}

func asUTF16(s string, bigEndian bool) string {
	var out []byte
	for _, u := range utf16.Encode([]rune(s)) {
		if bigEndian {
			u = u<<8 | u>>8
		}
		out = append(out, byte(u), byte(u>>8))
	}
	return string(out)
}

var errRefused = errors.New("refused")

// picky fails in both directions with an error that quotes its content.
type picky string

func (p picky) MarshalText() ([]byte, error)  { return nil, fmt.Errorf("%w: %s", errRefused, p) }
func (p *picky) UnmarshalText(b []byte) error { return fmt.Errorf("%w: %s", errRefused, b) }

type assorted struct {
	order
	Small  int8
	Ratio  float32
	Quoted int `json:",string"`
	Blob   []byte
	ByName map[string]line
	ByID   map[int]string
	Addr   netip.Addr
	Picky  *picky
	Pair   [2]int
	Num    json.Number
	Raw    json.RawMessage
	Any    any
}

func TestJSONExplainsBadBodies(t *testing.T) {
	for body, want := range map[string]string{
		"":                                      "the body is empty",
		"\uFEFF \r\n":                           "the body is empty",
		"null":                                  "the body is null",
		"\uFEFF null\n":                         "the body is null",
		`{"customer":"hunter2`:                  "cut off after 20 bytes",
		`{"id":1} hunter2`:                      "text after its value, at offset 9",
		`{"id":1}{"id":2}`:                      "text after its value, at offset 8",
		"{\"id\":1}\x00":                        "text after its value, at offset 8",
		`hunter2`:                               "unexpected character at offset 0",
		"\uFEFF{'id':1}":                        "a single quote at offset 4",
		`{"unknown":[1,]}`:                      "a comma before the closing bracket at offset 14",
		`{"Ratio":-Infinity}`:                   "NaN or infinity at offset 10",
		"// hunter2\n{}":                        "a comment at offset 0",
		"```json\n{}\n```":                      "a Markdown fence at offset 0",
		"{\"customer\":\"hunter2\xe9\"}":        "not UTF-8 at offset 20",
		asUTF16("\uFEFF{}", false):              "UTF-16",
		asUTF16("\uFEFF{}", true):               "UTF-16",
		asUTF16(`{"id":1}`, false):              "UTF-16",
		asUTF16(`{"customer":"é"}`, true):       "UTF-16",
		`["hunter2"]`:                           "assorted, at offset 0: found an array",
		`{"ID": "hunter2"}`:                     "assorted.order.ID, at offset 7: found a string that does not fit int",
		`{"lines":[{},{"qty":1.5}]}`:            "assorted.order.Lines[1].Qty, at offset 20: the number is not written as a whole number",
		`{"placed":"hunter2"}`:                  "Placed, at offset 10: a time must be a string in RFC 3339 form",
		`{"placed":1700000000}`:                 "Placed, at offset 10: a time must be",
		`{"Small":300}`:                         "range of int8",
		`{"Ratio":1e99}`:                        "outside the range of float32",
		`{"Quoted":"hunter2"}`:                  "assorted.Quoted, at offset 10: its tag asks for a string",
		`{"Quoted":"1","Blob":"hunter2!"}`:      "assorted.Blob, at offset 21: the string is not base64",
		`{"ByName":{"hunter2":{"sku":true}}}`:   "assorted.ByName[key].SKU, at offset 28: found a boolean",
		`{"ByID":{"1":"","hunter2":""}}`:        "assorted.ByID[key], at offset 16: the key is not a valid int",
		`{"Addr":"hunter2"}`:                    "method of netip.Addr refused a string",
		`{"Pair":[1,2,"x"],"Picky":"hunter2"}`:  "assorted.Picky, at offset 26",
		`{"Num":"hunter2"}`:                     "assorted.Num, at offset 7",
		`{"Any":{"hunter2":1e999}}`:             "assorted.Any, at offset 7",
		`{"Any":` + strings.Repeat("[", 1<<20):  "offset 10006: it is nested deeper than the limit of 10000",
		`{"skip":` + strings.Repeat("[", 1<<20): "nested deeper than the limit",
		`{"Raw":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + "}": "nested deeper than the limit",
	} {
		wantError(t, decodeError(JSON[assorted](), body), want)
	}
}

func TestJSONExplainsBadValues(t *testing.T) {
	for want, v := range map[string]assorted{
		"assorted.order.Lines[1].Price cannot be written: JSON has no NaN": {order: order{Lines: []line{{}, {Price: math.NaN()}}}},
		"assorted.ByName[key].Price":                                       {ByName: map[string]line{secret: {Price: math.Inf(1)}}},
		"assorted.order.Placed cannot be written: the year":                {order: order{Placed: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}},
		"assorted.Picky cannot be written: the marshaling method":          {Picky: new(picky(secret))},
		"assorted.Num":                                         {Num: secret},
		"json.RawMessage is not valid JSON":                    {Raw: json.RawMessage(secret)},
		"assorted.Any[0] cannot be written: this chan int has": {Any: []any{make(chan int)}},
	} {
		out, err := JSON[assorted]().Append([]byte("kept"), v)
		wantError(t, err, want)
		if string(out) != "kept" {
			t.Errorf("after an error, dst is %q", out)
		}
	}
}

func TestJSONKeepsTheCause(t *testing.T) {
	for _, err := range []error{appendError(JSON[picky](), secret), decodeError(JSON[picky](), `"hunter2"`)} {
		if !errors.Is(err, errRefused) {
			t.Errorf("%v does not wrap the method's error", err)
		}
	}
}

type optional struct{ n *int }

func (o optional) MarshalJSON() ([]byte, error)  { return json.Marshal(o.n) }
func (o *optional) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &o.n) }

func TestJSONNull(t *testing.T) {
	null := []byte("null")
	wantDecoded(t, JSON[*order](), null, nil)
	wantDecoded(t, JSON[[]int](), null, nil)
	wantDecoded(t, JSON[map[string]any](), null, nil)
	wantDecoded(t, JSON[optional](), null, optional{})
	wantDecoded(t, JSON[string](), []byte(`"null"`), "null")
	wantError(t, decodeError(JSON[int](), "null"), "int cannot be nil")
	wantError(t, decodeError(JSON[time.Time](), "null"), "cannot be nil")
	wantError(t, decodeError(JSON[[2]int](), "null"), "cannot be nil")
}

func TestJSONRefusesEveryPrefix(t *testing.T) {
	body := string(encode(t, JSON[order](), sampleOrder(1)))
	for n := 1; n < len(body); n++ {
		wantError(t, decodeError(JSON[order](), body[:n]), "cut off")
	}
}
