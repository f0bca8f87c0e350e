package main

import (
	"bytes"
	"encoding/gob"
	"encoding/json"

	gojson "github.com/goccy/go-json"

	"github.com/chanmq/chanmq/bench/internal/peer"
	"github.com/chanmq/chanmq/bench/internal/trial"
	"github.com/chanmq/chanmq/codec"
)

var codecTable = &table{
	section: "codec", title: "Codecs", rounds: 3, share: 0.5, brokerless: true,
	about: "One value encoded, decoded and checked, with no broker: the order, or 256 raw bytes. " +
		"The ratio is to the standard library.",
	columns: []column{
		caseColumn, contenderColumn, figure("Round trip", func(r row) float64 { return 1 / r.rate() }, duration),
		allocsColumn, ratioColumn, targetColumn,
	},
	matches: func(*config, *system) []match {
		return []match{
			{name: "JSON", contenders: []contender{
				{name: "chanmq", versus: rolePeer, run: roundTrips(orders, reusing(codec.JSON[Order]()))},
				{name: "encoding/json", role: rolePeer, run: roundTrips(orders, stdJSON[Order]())},
				{name: "go-json", versus: rolePeer, run: roundTrips(orders, goJSON[Order]())},
			}},
			{name: "gob", contenders: []contender{
				{name: "chanmq", versus: rolePeer, target: 8, run: roundTrips(orders, reusing(codec.Gob[Order]()))},
				{name: "a new encoder and decoder for each value", role: rolePeer, run: roundTrips(orders, coldGob[Order]())},
			}},
			{name: "raw", contenders: []contender{{name: "chanmq", run: roundTrips(blobs, reusing(codec.Raw[[]byte]()))}}},
		}
	},
}

func roundTrips[T any](s shape[T], e peer.Encoding[T]) func(*trial.T) {
	return func(t *trial.T) {
		t.Measure(func() {
			pump(t, s, 1, outlet[T]{put: func(v T) {
				body, err := e.Encode(v)
				t.Must(err)
				v, err = e.Decode(body)
				t.Must(err)
				s.arrive(t, v)
			}})
		})
	}
}

func unmarshalling[T any](marshal func(any) ([]byte, error), unmarshal func([]byte, any) error) peer.Encoding[T] {
	return peer.Encoding[T]{
		Encode: func(v T) ([]byte, error) { return marshal(&v) },
		Decode: func(b []byte) (v T, err error) { err = unmarshal(b, &v); return v, err },
	}
}

func stdJSON[T any]() peer.Encoding[T] { return unmarshalling[T](json.Marshal, json.Unmarshal) }
func goJSON[T any]() peer.Encoding[T]  { return unmarshalling[T](gojson.Marshal, gojson.Unmarshal) }

func coldGob[T any]() peer.Encoding[T] {
	return unmarshalling[T](func(v any) ([]byte, error) {
		var b bytes.Buffer
		err := gob.NewEncoder(&b).Encode(v)
		return b.Bytes(), err
	}, func(b []byte, into any) error { return gob.NewDecoder(bytes.NewReader(b)).Decode(into) })
}

// through lends one of chanmq's codecs to another library, which keeps each body.
func through[T any](c codec.Codec[T], size int) peer.Encoding[T] {
	return peer.Encoding[T]{Encode: func(v T) ([]byte, error) { return c.Append(make([]byte, 0, size), v) }, Decode: c.Decode}
}

// reusing encodes every value into one buffer, as chanmq does.
func reusing[T any](c codec.Codec[T]) peer.Encoding[T] {
	var buffer []byte
	return peer.Encoding[T]{Decode: c.Decode, Encode: func(v T) (_ []byte, err error) {
		buffer, err = c.Append(buffer[:0], v)
		return buffer, err
	}}
}
