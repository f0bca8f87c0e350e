package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"
	"unsafe"
)

func check[T any](c Codec[T]) error { return c.(interface{ Check() error }).Check() }

type (
	private     struct{ n int }
	base        struct{ ID int }
	Base        struct{ ID int }
	Other       struct{ ID int }
	pointerRing *pointerRing
	tree        struct {
		Kids  []tree
		Index map[string]*tree
	}
	badTree struct {
		Kids []*badTree
		Done chan int
	}
	writeOnly int
	readOnly  int
)

func (writeOnly) MarshalText() ([]byte, error)   { return nil, nil }
func (writeOnly) MarshalBinary() ([]byte, error) { return nil, nil }
func (*readOnly) UnmarshalText([]byte) error     { return nil }
func (*readOnly) GobDecode([]byte) error         { return nil }

// verdicts wants each codec's Check to fail with the given text, or to pass for "".
func verdicts[T any](t *testing.T, forJSON, forGob string) {
	t.Helper()
	for c, want := range map[Codec[T]]string{JSON[T](): forJSON, Gob[T](): forGob} {
		switch err := check(c); {
		case want != "":
			wantError(t, err, want, "; ")
		case err != nil:
			t.Error(err)
		}
	}
}

func TestCheckAccepts(t *testing.T) {
	verdicts[order](t, "", "")
	verdicts[**order](t, "", "")
	verdicts[tree](t, "", "")
	verdicts[struct{}](t, "", "")
	verdicts[map[string]struct{}](t, "", "")
	verdicts[map[string]any](t, "", "")
	verdicts[[]any](t, "", "")
	verdicts[json.RawMessage](t, "", "")
	verdicts[time.Time](t, "", "")
	verdicts[map[netip.Addr][]big.Int](t, "", "")
	verdicts[map[uint8]*big.Int](t, "", "")
	verdicts[struct {
		Base
		ID   string
		Any  any
		mu   sync.Mutex
		done chan int
	}](t, "", "")
}

func TestCheckRefuses(t *testing.T) {
	_ = private{n: 1}
	verdicts[any](t, "is an interface", "is an interface")
	verdicts[*fmt.Stringer](t, "is an interface", "is an interface")
	verdicts[chan int](t, "no JSON form", "no gob form")
	verdicts[[]func()](t, "([]func())[] has type func()", "no gob form")
	verdicts[struct{ P unsafe.Pointer }](t, "struct.P", "struct.P")
	verdicts[private](t, "no exported field", "no exported field")
	verdicts[struct{ A []map[string]*private }](t, "struct.A[][] has type codec.private", "struct.A[][] has type codec.private")
	verdicts[badTree](t, "badTree.Done", "badTree.Done")
	verdicts[pointerRing](t, "only to pointers", "only to pointers")
	verdicts[map[*int]int](t, "keys of type *int", "pointers as keys")
	verdicts[map[private]int](t, "keys of type codec.private", "[key] has type codec.private")
	verdicts[map[writeOnly]int](t, "keys of type", "do not pair up")
	verdicts[writeOnly](t, "add UnmarshalText", "do not pair up")
	verdicts[readOnly](t, "add MarshalText", "do not pair up")
	verdicts[map[string]struct{ N big.Int }](t, "[].N has type big.Int", "make the map hold pointers")
	verdicts[struct{ M encoding.BinaryMarshaler }](t, "is the interface", "is the interface")
	verdicts[struct{ *base }](t, "embedded pointer to an unexported struct", "gob skips")
}

func TestCheckFollowsEachFormat(t *testing.T) {
	verdicts[struct{ Err error }](t, "struct.Err is the interface error", "")
	verdicts[struct{ Z complex128 }](t, "no JSON form", "")
	verdicts[map[float64]int](t, "keys of type float64", "")
	verdicts[map[Base]int](t, "keys of type codec.Base", "")
	verdicts[struct {
		Base
		Other
	}](t, `struct.Base.ID and struct.Other.ID both have the key "ID"`, "")
	verdicts[struct {
		base
		N int
	}](t, "", "gob skips")
	verdicts[struct {
		sync.Mutex
		N int
	}](t, "", "struct.Mutex has type sync.Mutex")
	verdicts[struct {
		N    int
		Done chan int `json:"-"`
	}](t, "", "making it unexported")
}

type (
	stamped struct {
		time.Time
		Name string
	}
	// stampedWell has JSON methods of its own, and still inherits GobEncode.
	stampedWell      stamped
	stampedByPointer stamped
)

func (stampedWell) MarshalJSON() ([]byte, error)       { return nil, nil }
func (*stampedByPointer) MarshalJSON() ([]byte, error) { return nil, nil }
func (*stampedByPointer) GobEncode() ([]byte, error)   { return nil, nil }

func TestCheckSeesInheritedMethods(t *testing.T) {
	verdicts[[]stamped](t, "embeds time.Time", "embeds time.Time")
	verdicts[stampedWell](t, "", "embeds time.Time")
	verdicts[stampedByPointer](t, "", "")
	verdicts[struct{ time.Time }](t, "", "")
	verdicts[struct {
		*netip.Addr
		Port int
	}](t, "embeds *netip.Addr", "embeds *netip.Addr")
}
