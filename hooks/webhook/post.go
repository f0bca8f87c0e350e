package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	postTimeout = 5 * time.Second
	maxReply    = 64 << 10
)

// A poster sends one report at a time to the endpoint.
type poster struct {
	cfg Config
	url *url.URL
	own *http.Transport // nil if the user gave one
}

func newPoster(cfg Config, u *url.URL) *poster {
	p := &poster{cfg: cfg, url: u}
	if cfg.Transport == nil {
		p.own = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
		p.cfg.Transport = p.own
	}
	return p
}

// post returns an error that is safe to log, and how long the endpoint wants to
// be left alone, if it said.
func (p *poster) post(r Report) (pause time.Duration, err error) {
	if p.own != nil {
		defer p.own.CloseIdleConnections() // which ends a dial that outlived its request
	}
	ctx, cancel := context.WithTimeout(context.Background(), postTimeout)
	defer cancel()
	req, err := p.request(ctx, r)
	if err != nil {
		return 0, err
	}
	if pause, err = p.exchange(req); err != nil {
		// Only the text is kept: transports and servers alike may repeat the request.
		return pause, errors.New(clip(p.redact(req, err.Error()), 400))
	}
	return 0, nil
}

func (p *poster) request(ctx context.Context, r Report) (*http.Request, error) {
	var message any = r
	if p.cfg.Format == DingTalk {
		message = newDingTalkMessage(r)
	}
	var body bytes.Buffer
	enc := json.NewEncoder(&body)
	enc.SetEscapeHTML(false) // six bytes for one would break DingTalk's size limit
	if err := enc.Encode(message); err != nil {
		return nil, err
	}

	u := *p.url
	if p.cfg.Secret != "" {
		timestamp, sign := dingTalkSign(p.cfg.Secret, time.Now())
		query := u.Query()
		query.Set("timestamp", timestamp)
		query.Set("sign", sign)
		u.RawQuery = query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), &body)
	if err != nil {
		return nil, errors.New("the URL does not make a request")
	}
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	if password, _ := u.User.Password(); u.User != nil {
		req.SetBasicAuth(u.User.Username(), password)
	}
	maps.Copy(req.Header, p.cfg.Header.Clone())
	return req, nil
}

// exchange uses no http.Client, which would put the URL in its errors and follow
// a redirect, turning the post into a GET.
func (p *poster) exchange(req *http.Request) (pause time.Duration, err error) {
	resp, err := p.cfg.Transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		return time.Duration(seconds) * time.Second, fmt.Errorf("the reply has status %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}

	// Any endpoint may give its verdict in the body, and a robot must.
	var verdict struct {
		Code    json.Number `json:"errcode"`
		Message string      `json:"errmsg"`
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&verdict) // what is not one leaves Code empty
	switch verdict.Code {
	case "0":
		return 0, nil
	case "":
		if p.cfg.Format == DingTalk {
			return 0, errors.New("the reply has no errcode; check that the URL is a DingTalk robot's")
		}
		return 0, nil
	case dingTalkTooFast, dingTalkTooFastOld:
		pause = dingTalkPenalty
	}
	return pause, fmt.Errorf("the reply has errcode %s: %s", verdict.Code, strings.Join(strings.Fields(verdict.Message), " "))
}

// redact hides in text whatever of req may be a credential. Services put theirs
// in the path, the query or a header.
func (p *poster) redact(req *http.Request, text string) string {
	password, _ := req.URL.User.Password()
	secrets := []string{p.cfg.Secret, req.URL.User.Username(), password, req.URL.RequestURI()}
	for _, values := range req.URL.Query() {
		secrets = append(secrets, values...)
	}
	for name, values := range req.Header {
		if name != "Content-Type" {
			secrets = append(secrets, strings.Fields(strings.Join(values, " "))...)
		}
	}
	for segment := range strings.SplitSeq(req.URL.Path, "/") {
		if len(segment) >= 8 { // shorter ones are words, such as "send"
			secrets = append(secrets, segment)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= 4 { // hiding "1" would only garble the text
			text = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***", url.PathEscape(secret), "***").Replace(text)
		}
	}
	return text
}
