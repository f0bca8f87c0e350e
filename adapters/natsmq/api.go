package natsmq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chanmq/chanmq/adapters"
)

// Codes of JetStream's errors.
const (
	codeAccountLimit      = 10002
	codeNoPeers           = 10005
	codeConsumerNameInUse = 10013
	codeConsumerNotFound  = 10014
	codeNoResources       = 10023
	codeConsumerLimit     = 10026
	codeNoMemory          = 10028
	codeNoMessage         = 10037
	codeNotForAccount     = 10039
	codeNoSequence        = 10043
	codeNoStorage         = 10047
	codeInvalidStream     = 10052
	codeMessageTooLarge   = 10054
	codeDeleteFailed      = 10057
	codeStreamNameInUse   = 10058
	codeStreamNotFound    = 10059
	codeSubjectsOverlap   = 10065
	codeNotClustered      = 10074
	codeNotEnabled        = 10076
	codeStoreFailed       = 10077
	codeHeaderTooLarge    = 10097
	codeConsumerExists    = 10148
)

var errNoAnswer = errors.New("JetStream did not answer")

// An apiError is a failure that JetStream reported.
type apiError struct {
	Status      int    `json:"code"`
	Code        int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *apiError) Error() string {
	return fmt.Sprintf("%s (JetStream error %d)", e.Description, e.Code)
}

func hasCode(err error, codes ...int) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, e.Code)
}

func (c *conn) apiSubject(endpoint string) string {
	if c.Domain != "" {
		return "$JS." + c.Domain + ".API." + endpoint
	}
	return "$JS.API." + endpoint
}

// call makes one request of the JetStream API. Package jetstream would wait out
// its time-out on a denied permission, since it cannot see the denial.
func call[Response any](ctx context.Context, c *conn, endpoint string, request any) (*Response, error) {
	var body []byte
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return nil, fmt.Errorf("%w: %w", adapters.ErrInvalidConfig, err)
		}
	}
	data, err := c.request(ctx, c.apiSubject(endpoint), body)
	if err != nil {
		return nil, c.classifyAPI(err)
	}
	var (
		outcome  struct{ Error *apiError }
		response Response
	)
	if err = json.Unmarshal(data, &response); err == nil && bytes.Contains(data, []byte(`"error"`)) {
		err = json.Unmarshal(data, &outcome)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer to %s is not JetStream's: %w", endpoint, err)
	}
	if outcome.Error != nil {
		return nil, c.classifyAPI(outcome.Error)
	}
	c.sawJetStream.Store(true)
	return &response, nil
}

func (c *conn) classifyAPI(err error) error {
	const advice = "start the server with -js and enable it for the account, or use nats://"
	e, reported := errors.AsType[*apiError](err)
	switch {
	case hasCode(err, codeNotEnabled, codeNotForAccount), errors.Is(err, nats.ErrNoResponders):
		if !c.sawJetStream.Load() {
			return unsupported("JetStream is not available (%v); %s", err, advice)
		}
		return fmt.Errorf("JetStream is not available: %w", err)
	case reported && e.Status == 400 && e.Code != codeNoPeers,
		hasCode(err, codeInvalidStream, codeNotClustered, codeNoStorage, codeNoMemory):
		return fmt.Errorf("%w: %w", adapters.ErrRefused, err)
	}
	return err
}

// request returns the first answer to body.
func (c *conn) request(ctx context.Context, subject string, body []byte) ([]byte, error) {
	inbox := c.newInbox()
	denied := make(chan error, 1)
	defer c.denials.watch(func(d denial) bool {
		ours := d.subject == inbox || d.publish && d.subject == subject
		if ours && len(denied) == 0 {
			denied <- d.err
		}
		return ours
	})()
	answers := make(chan *nats.Msg, 1)
	sub, err := c.nc.ChanSubscribe(inbox, answers)
	if err != nil {
		return nil, c.lost()
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only if the connection has closed
	if c.nc.PublishRequest(subject, inbox, body) != nil {
		return nil, c.lost()
	}
	timeout := time.NewTimer(c.Timeout)
	defer timeout.Stop()
	select {
	case m := <-answers:
		if status(m) == "503" {
			return nil, nats.ErrNoResponders
		}
		return m.Data, nil
	case err := <-denied:
		return nil, err
	case <-timeout.C:
		return nil, fmt.Errorf("%w within %v on %s", errNoAnswer, c.Timeout, subject)
	case <-c.closed:
		return nil, c.lost()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func isDenied(err error) bool { return errors.Is(err, adapters.ErrDenied) }
