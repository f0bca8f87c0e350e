// Package peer sets up the libraries that chanmq is compared with, each at its
// best settings for the same guarantees. They all deal in bytes.
package peer

import "github.com/chanmq/chanmq/bench/internal/trial"

// A Stream starts to pass what arrives on a queue to receive, acking afterwards.
// It returns a function that sends to that queue and waits for the confirm.
type Stream func(t *trial.T, queue string, receive func([]byte)) (publish func([]byte) error)

// An RPC starts a responder, and returns a function that calls it from a second connection.
type RPC func(t *trial.T, name string, respond func([]byte) []byte) (call func([]byte) ([]byte, error))

// Senders is how many goroutines a peer needs to hide its wait for each confirm.
const Senders = 64

const prefetch = 4096
