// Package brokerurl parses lists of broker URLs without ever showing a password.
package brokerurl

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// start matches where each URL of a list begins.
var start = regexp.MustCompile(`(?:^|\s*,\s*)([A-Za-z][A-Za-z0-9+.-]*)://`)

const maxLen = 16 << 10

const escapeHint = "percent-encode any / ? # % or space in a user name or password"

// Parse returns one URL for each server of "s://u:p@a:1,b:2/path" or
// "s://a:1,s://b:2". Space around the list and its commas, and the case of the
// scheme, make no difference.
func Parse(list string) ([]*url.URL, error) {
	if len(list) > maxLen {
		return nil, fmt.Errorf("the URL is over %d bytes", maxLen)
	}
	list = strings.TrimSpace(strings.TrimPrefix(list, "\ufeff"))
	starts := start.FindAllStringSubmatchIndex(list, -1)
	if len(starts) == 0 || starts[0][0] != 0 {
		return nil, errors.New("the URL does not begin with a scheme, as nats://localhost:4222 does")
	}
	scheme := strings.ToLower(list[starts[0][2]:starts[0][3]])
	var urls []*url.URL
	for i, at := range starts {
		if !strings.EqualFold(list[at[2]:at[3]], scheme) {
			return nil, fmt.Errorf("every URL in the list must begin with %s://", scheme)
		}
		end := len(list)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		servers, err := parseServers(scheme, list[at[1]:end])
		if err != nil {
			return nil, fmt.Errorf("malformed %s:// URL: %w", scheme, err)
		}
		urls = append(urls, servers...)
	}
	return urls, nil
}

// parseServers parses what follows "scheme://". It does not pass on the errors
// of url.Parse, which quote the password.
func parseServers(scheme, rest string) ([]*url.URL, error) {
	hosts, tail := rest, ""
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		hosts, tail = rest[:i], rest[i:]
	}
	if strings.ContainsAny(tail, "@#") {
		return nil, errors.New("an @ or # follows the host; " + escapeHint)
	}
	at := strings.LastIndexByte(hosts, '@') + 1
	user, hosts := hosts[:at], hosts[at:]
	if _, err := url.Parse("s://" + user + "host"); err != nil {
		return nil, errors.New("bad user name or password; " + escapeHint)
	}
	var urls []*url.URL
	for host := range strings.SplitSeq(hosts, ",") {
		host = strings.TrimSpace(host)
		if host == "" && hosts != "" {
			return nil, errors.New("the list of hosts has an empty entry")
		}
		u, err := url.Parse(scheme + "://" + user + host + tail)
		if err != nil {
			return nil, errors.New("want host:port with a numeric port, then a path with valid % escapes")
		}
		if strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[") {
			return nil, errors.New("the host has several colons; put an IPv6 address in brackets")
		}
		if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
			return nil, errors.New("the port is not between 1 and 65535")
		}
		if _, err := url.ParseQuery(u.RawQuery); err != nil {
			return nil, errors.New("the query is not key=value pairs between & signs")
		}
		urls = append(urls, u)
	}
	return urls, nil
}
