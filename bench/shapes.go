package main

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chanmq/chanmq/bench/internal/peer"
	"github.com/chanmq/chanmq/bench/internal/trial"
	"github.com/chanmq/chanmq/codec"
)

// A shape is a kind of value. Values of a shape differ only in their number,
// so that making and checking one is cheap, and allocates nothing if it is JSON.
type shape[T any] struct {
	size    int
	make    func(seq int) T
	inspect func(T) (seq int, intact bool)

	codec   codec.Codec[T]   // chanmq's, or nil for its default
	byHand  peer.Encoding[T] // the hand-tuned client's
	headers bool
}

func (s shape[T]) arrive(t *trial.T, v T) { t.Arrive(s.inspect(v)) }

// firstID gives every number ten digits, and so every value the same size.
const firstID = 1_000_000_000

// An Order is the value of the job.
type Order struct {
	ID       int       `json:"id"`
	Customer string    `json:"customer"`
	Placed   time.Time `json:"placed"`
	Paid     bool      `json:"paid"`
	Tags     []string  `json:"tags"`
	Lines    []Line    `json:"lines"`
}

// A Line is a part of an Order.
type Line struct {
	SKU   string  `json:"sku"`
	Qty   int     `json:"qty"`
	Price float64 `json:"price"`
}

var orders = func() shape[Order] {
	o := Order{
		Customer: "customer-0042-17-north", Placed: time.Date(2026, 3, 14, 15, 9, 26, 0, time.UTC), Paid: true,
		Tags:  []string{"express", "gift"},
		Lines: []Line{{"SKU-1001", 2, 19.99}, {"SKU-2002", 1, 249.5}, {"SKU-3003", 12, 0.75}},
	}
	return shape[Order]{
		size: 256, byHand: goJSON[Order](),
		make: func(seq int) Order { v := o; v.ID = firstID + seq; return v },
		inspect: func(v Order) (int, bool) {
			return v.ID - firstID, v.Customer == o.Customer && v.Placed.Equal(o.Placed) && v.Paid &&
				slices.Equal(v.Tags, o.Tags) && slices.Equal(v.Lines, o.Lines)
		},
	}
}()

var gobOrders = func() shape[Order] {
	s := orders
	s.codec = codec.Gob[Order]()
	s.byHand = through(s.codec, 2*s.size)
	return s
}()

var ordersWithHeaders = func() shape[Order] {
	s := orders
	s.headers = true
	return s
}()

// blobs are arbitrary bytes, with the number last.
var blobs = func() shape[[]byte] {
	const size, numberAt = 256, 248
	fill := noise(numberAt)
	same := func(b []byte) ([]byte, error) { return b, nil }
	return shape[[]byte]{
		size: size, byHand: peer.Encoding[[]byte]{Encode: same, Decode: same},
		make: func(seq int) []byte {
			return binary.BigEndian.AppendUint64(append(make([]byte, 0, size), fill...), uint64(seq))
		},
		inspect: func(b []byte) (int, bool) {
			if len(b) != size {
				return 0, false
			}
			return int(binary.BigEndian.Uint64(b[numberAt:])), bytes.Equal(b[:numberAt], fill)
		},
	}
}()

func noise(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(i*167 + 13)
	}
	return b
}

type tick struct {
	N int `json:"n"`
}

var ticks = shape[tick]{
	size: 16, byHand: goJSON[tick](),
	make:    func(seq int) tick { return tick{firstID + seq} },
	inspect: func(v tick) (int, bool) { return v.N - firstID, true },
}

// A record is a number beside a body that never changes.
type record[B any] struct {
	N    int `json:"n"`
	Body B   `json:"body"`
}

func records[B any](size int, body B, equal func(a, b B) bool) shape[record[B]] {
	return shape[record[B]]{
		size: size, byHand: goJSON[record[B]](),
		make:    func(seq int) record[B] { return record[B]{firstID + seq, body} },
		inspect: func(v record[B]) (int, bool) { return v.N - firstID, equal(v.Body, body) },
	}
}

// labels are a map of text that needs escaping.
var labels = records(256, map[string]string{
	"city": "Zürich", "greeting": "你好，世界", "level": "warning", "path": `C:\logs\app.txt`,
	"query": "a < b && c", "quote": `she said "now"`, "region": "eu-central-1", "service": "checkout-api",
	"version": "2026.3.14-rc.12",
}, maps.Equal)

// series are many numbers.
var series = func() shape[record[[]float64]] {
	samples := make([]float64, 452)
	for i := range samples {
		samples[i] = 1000.125 + float64(i*37%1000)
	}
	return records(4<<10, samples, slices.Equal)
}()

type document struct {
	Text       string `json:"text"`
	Attachment []byte `json:"attachment"`
}

// documents are half prose and half base64.
var documents = records(256<<10, document{
	Text:       strings.Repeat("A line of a long report, with a few \"quoted\" words within it\n", 2048),
	Attachment: noise(96 << 10),
}, func(a, b document) bool { return a.Text == b.Text && bytes.Equal(a.Attachment, b.Attachment) })
