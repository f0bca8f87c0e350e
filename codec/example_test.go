package codec_test

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"log"
	"time"

	"github.com/chanmq/chanmq/codec"
)

type Order struct {
	ID     int       `json:"id"`
	Item   string    `json:"item"`
	Placed time.Time `json:"placed,omitzero"`
}

func ExampleJSON() {
	orders := codec.JSON[Order]()
	body, err := orders.Append(nil, Order{ID: 7, Item: "tea"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(body))

	order, err := orders.Decode([]byte("\uFEFF{\"ID\": 8, \"Item\": \"cake\"}\r\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(order.ID, order.Item)
	// Output:
	// {"id":7,"item":"tea"}
	// 8 cake
}

// An error says what is wrong and where, and never quotes the body.
func ExampleJSON_errors() {
	for _, body := range []string{`{"id": "seven"}`, `{"id": 7, "it`, `null`} {
		_, err := codec.JSON[Order]().Decode([]byte(body))
		fmt.Println(err)
	}
	// Output:
	// json: Order.ID, at offset 7: found a string that does not fit int
	// json: the body is cut off after 13 bytes
	// json: the body is null, and codec_test.Order cannot be nil; receive a pointer to it to allow null
}

// Package bind makes this check for you, before the first message.
func ExampleCodec_check() {
	type Job struct {
		Name string
		Done chan bool
	}
	if c, ok := codec.JSON[Job]().(interface{ Check() error }); ok {
		fmt.Println(c.Check())
	}
	// Output:
	// JSON cannot carry codec_test.Job: Job.Done has type chan bool, which has no JSON form; use another type, or leave the field out with the tag `json:"-"`
}

// Every message stands alone, so a plain decoder reads any one of them.
func ExampleGob() {
	for id := range 2 {
		body, err := codec.Gob[Order]().Append(nil, Order{ID: id, Item: "tea"})
		if err != nil {
			log.Fatal(err)
		}
		var order Order
		if err := gob.NewDecoder(bytes.NewReader(body)).Decode(&order); err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.ID, order.Item)
	}
	// Output:
	// 0 tea
	// 1 tea
}

func ExampleRaw() {
	type Command string
	body, err := codec.Raw[Command]().Append(nil, "restart")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(body))
	// Output: restart
}

type Reading struct {
	Sensor uint16
	Value  int32
}

// readingCodec is a fixed layout of six bytes.
type readingCodec struct{}

func (readingCodec) Append(dst []byte, r Reading) ([]byte, error) {
	return binary.Append(dst, binary.BigEndian, r)
}

func (readingCodec) Decode(data []byte) (r Reading, err error) {
	if len(data) != binary.Size(r) {
		return r, fmt.Errorf("a reading has %d bytes, not %d", binary.Size(r), len(data))
	}
	_, err = binary.Decode(data, binary.BigEndian, &r)
	return r, err
}

func (readingCodec) ContentType() string { return "application/x-reading" }

// A codec of your own needs three methods. Give it to an address with
// bind.Queue[Reading]("readings").Codec(readingCodec{}).
func ExampleCodec() {
	var readings codec.Codec[Reading] = readingCodec{}
	body, err := readings.Append(nil, Reading{Sensor: 1, Value: -2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("% x\n", body)
	fmt.Println(readings.Decode(body))
	// Output:
	// 00 01 ff ff ff fe
	// {1 -2} <nil>
}
