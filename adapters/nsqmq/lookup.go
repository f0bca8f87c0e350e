package nsqmq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/socket"
)

// maxListing bounds nsqlookupd's answer, which names every topic of every nsqd.
const maxListing = 64 << 20

var errNotLookupd = fmt.Errorf("%w: it does not answer as nsqlookupd does; give its HTTP port, usually 4161, or use nsq:// for an nsqd",
	adapters.ErrInvalidConfig)

// members returns the nsqds to use: the configured ones, then the discovered
// ones in a random order, which spreads senders over them. If no nsqlookupd
// answers it returns the last ones known, and the error.
func (c *connector) members(ctx context.Context) ([]string, error) {
	lists := make([][]string, len(c.Lookupds))
	errs := make([]error, len(c.Lookupds))
	var wg sync.WaitGroup
	for i, addr := range c.Lookupds {
		wg.Go(func() {
			if lists[i], errs[i] = c.lookup(ctx, addr); errs[i] != nil {
				errs[i] = fmt.Errorf("nsqlookupd %s: %w", addr, errs[i])
			}
		})
	}
	wg.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(errs, nil) {
		return slices.Concat(c.NSQDs, c.discovered), mostHopeful(errs)
	}
	found := slices.Concat(lists...)
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	c.discovered = found
	return slices.Concat(c.NSQDs, found), nil
}

// mostHopeful picks, from the errors of several servers, an outage over a
// permanent error, since any one server is enough.
func mostHopeful(errs []error) error {
	for _, err := range errs {
		if err != nil && !adapters.Permanent(err) {
			return err
		}
	}
	return cmp.Or(errs...)
}

// lookup lists every nsqd, not only those that have some topic already: a
// receiver must be there before the first message is.
func (c *connector) lookup(ctx context.Context, addr string) ([]string, error) {
	scheme := "http"
	if c.LookupTLS != nil {
		scheme = "https"
	}
	ctx, cancel := context.WithTimeout(ctx, c.Heartbeat)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+addr+"/nodes", nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", adapters.ErrInvalidConfig, err)
	}
	req.Header.Set("Accept", "application/vnd.nsq; version=1.0")
	transport := &http.Transport{TLSClientConfig: c.LookupTLS, DisableKeepAlives: true}
	defer transport.CloseIdleConnections() // also ends a dial that ctx cut short
	resp, err := transport.RoundTrip(req)
	if err != nil && strings.Contains(err.Error(), "malformed HTTP") { // net/http gives it no type
		return nil, errNotLookupd
	}
	if err != nil {
		return nil, socket.ClassifyTLS(err)
	}
	defer func() { _ = resp.Body.Close() }()
	switch code := resp.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return nil, fmt.Errorf("%w: status %d", adapters.ErrDenied, code)
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests:
		return nil, fmt.Errorf("status %d", code)
	case code != http.StatusOK:
		return nil, errNotLookupd
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxListing))
	if err != nil {
		return nil, err
	}
	return parseListing(body)
}

func parseListing(body []byte) ([]string, error) {
	var listing struct {
		Producers []struct {
			Host string `json:"broadcast_address"`
			Port int    `json:"tcp_port"`
		} `json:"producers"`
	}
	if json.Unmarshal(body, &listing) != nil || listing.Producers == nil {
		return nil, errNotLookupd
	}
	var addrs []string
	for _, p := range listing.Producers {
		if p.Host != "" && p.Port > 0 {
			addrs = append(addrs, net.JoinHostPort(p.Host, strconv.Itoa(p.Port)))
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("it knows no nsqd; start one with --lookupd-tcp-address")
	}
	return addrs, nil
}
