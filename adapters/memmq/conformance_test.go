package memmq_test

import (
	"testing"

	"github.com/chanmq/chanmq/adapters/adaptertest"
	"github.com/chanmq/chanmq/chanmqtest"
)

var target = adaptertest.Target{
	Start:        func(t *testing.T) adaptertest.Server { return chanmqtest.Memory(t) },
	InProcess:    true,
	NoResponders: true,
	MaxMessage:   64 << 20,
}

func TestConformance(t *testing.T) { adaptertest.Run(t, target) }
