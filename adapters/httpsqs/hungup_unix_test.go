//go:build unix

package httpsqs_test

import "testing"

func TestClientOutlastsARestart(t *testing.T) {
	r := newRig(t)
	for n := range 3 {
		r.put(n, n)
		r.Restart()
	}
	r.same(r.left(), numbers(0, 2))
}
