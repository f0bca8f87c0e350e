package nsqmq

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/chanmq/chanmq/adapters"
)

var (
	errProtocol = errors.New("not the NSQ protocol")
	errClosed   = errors.New("the connection to NSQ is closed")
	errNoNSQD   = errors.New("no nsqd is reachable")
)

// A refusal is the text of an error frame: a code, then the details. nsqd puts
// neither bodies nor secrets in it.
type refusal string

func (r refusal) Error() string { return string(r) }

func (r refusal) code() string {
	code, _, _ := strings.Cut(string(r), " ")
	return code
}

func (r refusal) says(words string) bool { return strings.Contains(string(r), words) }

// stale reports whether r answers an outcome for a message that is no longer
// ours. After any other refusal nsqd closes the link.
func (r refusal) stale() bool {
	code := r.code()
	return code == "E_FIN_FAILED" || code == "E_REQ_FAILED" || code == "E_TOUCH_FAILED"
}

// limit returns the number that r ends with, as in "too big 9 > 5" and "out of
// range 0-5".
func (r refusal) limit() (int64, bool) {
	n, err := strconv.ParseInt(string(r[strings.LastIndexAny(string(r), " -")+1:]), 10, 64)
	return n, err == nil && n >= 0
}

// classify makes r permanent if trying again cannot help.
func (r refusal) classify() error {
	switch code := r.code(); {
	case code == "E_UNAUTHORIZED", code == "E_AUTH_FIRST":
		return fmt.Errorf("%w: %w; ask for that permission at the auth server", adapters.ErrDenied, r)
	case code == "E_BAD_TOPIC", code == "E_BAD_CHANNEL":
		return fmt.Errorf("%w: %w", adapters.ErrInvalidName, r)
	case r.says("TLS required"):
		return fmt.Errorf("%w: it requires TLS; set Config.TLS or add tls=true", adapters.ErrInvalidConfig)
	case r.says("IDENTIFY") && r.says("is invalid"):
		return fmt.Errorf("%w: %w; choose a value within this nsqd's limits", adapters.ErrInvalidConfig, r)
	case r.says("too big"):
		return fmt.Errorf("%w: %w", adapters.ErrTooLarge, r)
	}
	return r
}

// at says which nsqd err came from.
func at(addr string, err error) error { return fmt.Errorf("nsqd %s: %w", addr, err) }
