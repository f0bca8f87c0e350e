package otelhook

import (
	"maps"
	"slices"
	"strings"
)

// A carrier gives a propagator a message's headers. It ignores the case of a key,
// since clients that treat headers as HTTP's send "Traceparent".
type carrier map[string]string

func (c carrier) Get(key string) string {
	if value, ok := c[key]; ok {
		return value
	}
	for k, value := range c {
		if strings.EqualFold(k, key) {
			return value
		}
	}
	return ""
}

func (c carrier) Set(key, value string) { c[key] = value }

func (c carrier) Keys() []string { return slices.Collect(maps.Keys(c)) }

func (c carrier) remove(keys []string) {
	maps.DeleteFunc(c, func(k, _ string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(k, key) })
	})
}
