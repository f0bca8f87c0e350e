// Package modeltest drives chanmq on mem:// with random sends, settlements,
// faults, binds and drains, and checks that every confirmed value ends up
// acked, in the failure queue or still at the broker.
//
// It is seeded. To search further:
//
//	go test ./internal/modeltest -rapid.seed=0 -rapid.checks=20000
package modeltest
