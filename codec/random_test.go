package codec

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"time"
)

// A maker makes random types and values from a seed.
type maker struct{ *rand.Rand }

func newMaker(seed uint64) maker { return maker{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](m maker, choices ...T) T { return choices[m.IntN(len(choices))] }

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

var (
	keyTypes  = typesOf("", 0, int8(0), uint16(0), netip.Addr{})
	leafTypes = append(typesOf(false, "", 0, int8(0), int32(0), int64(0), uint8(0), uint64(0), float32(0), 0.0, []byte{},
		time.Time{}, time.Second, netip.Addr{}, json.RawMessage{}, json.Number(""), struct{}{}, node{}, tree{}), reflect.TypeFor[any]())
)

func (m maker) typ(depth int) reflect.Type {
	if depth == 0 {
		return pick(m, leafTypes...)
	}
	switch m.IntN(8) {
	case 0:
		return reflect.PointerTo(m.typ(depth - 1))
	case 1:
		return reflect.SliceOf(m.typ(depth - 1))
	case 2:
		return reflect.ArrayOf(m.IntN(3), m.typ(depth-1))
	case 3:
		return reflect.MapOf(pick(m, keyTypes...), m.typ(depth-1))
	case 4:
		return m.typ(0)
	}
	var fields []reflect.StructField
	for i := range 1 + m.IntN(5) {
		key := pick(m, "", "", fmt.Sprint("k", i), fmt.Sprint("Straße-", i), fmt.Sprint("a_rather_long_key_name_", i))
		tag := pick(m, key, key, key+",omitempty", key+",omitzero", key+",string", "-")
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: m.typ(depth - 1), Tag: reflect.StructTag(`json:"` + tag + `"`)})
	}
	if m.IntN(6) == 0 {
		fields = append(fields, reflect.StructField{Name: "Base", Type: pick(m, typesOf(Base{}, &Base{})...), Anonymous: true})
	}
	return reflect.StructOf(fields)
}

func (m maker) text() string {
	var b strings.Builder
	for range m.IntN(6) {
		b.WriteString(pick(m, "a", secret, "a longer run of plain text, to fill a vector", "é", "世", "😀", `"`, `\`, "<&>", "\n", "\x00", "\x7f", "\u2028", "\xff"))
	}
	return b.String()
}

// fill sets v, which is zero, to a random value.
func (m maker) fill(v reflect.Value, depth int) {
	if depth == 0 || m.IntN(6) == 0 {
		return
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(m.Int64N(1<<33), m.Int64N(1e9)).UTC()
	case *netip.Addr:
		*p = netip.AddrFrom4([4]byte{192, 0, 2, byte(m.Uint32())})
	case *json.RawMessage:
		*p = json.RawMessage(pick(m, `{ "a" : [1, "<"] }`, `null`, `-0.0`))
	case *json.Number:
		*p = pick[json.Number](m, "1", "-1.5e300", "12345678901234567890123")
	case *any:
		*p = m.value(m.typ(1), depth-1).Elem().Interface()
	default:
		m.fillByKind(v, depth)
	}
}

func (m maker) fillByKind(v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(m.Uint64()) >> m.IntN(64))
	case v.CanUint():
		v.SetUint(m.Uint64() >> m.IntN(64))
	case v.CanFloat():
		v.SetFloat(pick(m, m.NormFloat64(), math.Ldexp(m.Float64(), m.IntN(240)-120), 1e21, 1e-7, 100))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(m.text())
	case kind == reflect.Pointer:
		v.Set(m.value(v.Type().Elem(), depth-1))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			m.fill(field, depth-1)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range m.IntN(4) {
			v.SetMapIndex(m.value(v.Type().Key(), 1).Elem(), m.value(v.Type().Elem(), depth-1).Elem())
		}
	default:
		if kind == reflect.Slice {
			n := m.IntN(4)
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			m.fill(v.Index(i), depth-1)
		}
	}
}

// value returns a pointer to a random t.
func (m maker) value(t reflect.Type, depth int) reflect.Value {
	p := reflect.New(t)
	m.fill(p.Elem(), depth)
	return p
}

// damage returns body with one small change, which often leaves it valid JSON.
func (m maker) damage(body string) string {
	i := m.IntN(len(body))
	switch m.IntN(5) {
	case 0:
		return body[:i] + body[i+1:]
	case 1:
		return body[:i] + pick(m, " ", "0", "-", ".5", "e2", `\ud83d`, `\u0041`, `"`, ",", "[", "}", "\x00") + body[i:]
	case 2:
		return body[:i] + pick(m, strings.ToUpper, strings.ToLower)(body[i:])
	case 3:
		return body[:i] + strings.Replace(body[i:], ":", ":"+pick(m, "null", "1", `"1"`, "{}", "[]", "true")+`,"other":`, 1)
	default:
		return body[:i] + strings.Replace(body[i:], pick(m, "null", "0", `""`, "false"), pick(m, "null", "1", `"1"`, "{}", "[0]"), 1)
	}
}
