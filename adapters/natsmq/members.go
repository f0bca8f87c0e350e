package natsmq

import (
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"sync"
)

const maxLearned = 64

// An endpoint is one way into a cluster.
type endpoint struct {
	url     *url.URL // gives the scheme, the credentials and the name that TLS verifies
	address string   // is what to dial
	learned bool
}

// members holds the servers that the user named and those that they announced.
type members struct {
	seeds []*url.URL

	mu      sync.Mutex
	learned []endpoint // the latest announcement first
}

// endpoints returns the order in which to try the servers.
func (m *members) endpoints(shuffle bool) []endpoint {
	var all []endpoint
	for _, u := range m.seeds {
		all = append(all, endpoint{url: u, address: u.Host})
	}
	if shuffle {
		rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return append(all, m.learned...)
}

// learn records the URLs that from announced. Members that it left out stay at
// the back, since a server announces only those that are up.
func (m *members) learn(from endpoint, announced []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, raw := range announced {
		member, err := url.Parse(raw)
		if err != nil || slices.ContainsFunc(m.seeds, func(u *url.URL) bool { return u.Host == member.Host }) {
			continue
		}
		// Certificates rarely list addresses, so a member known only by one is
		// verified under the name of the server that announced it.
		u := *from.url
		if net.ParseIP(member.Hostname()) == nil || net.ParseIP(u.Hostname()) != nil {
			u.Host = member.Host
		}
		m.learned = slices.DeleteFunc(m.learned, func(e endpoint) bool { return e.address == member.Host })
		m.learned = slices.Insert(m.learned, 0, endpoint{url: &u, address: member.Host, learned: true})
	}
	m.learned = m.learned[:min(len(m.learned), maxLearned)]
}
