package natsmq

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/chanmq/chanmq/adapters"
)

// parsePubAck reads a stream's answer to a publish. ok is false for anything
// else, such as the reply of a plain subscriber to the same subject.
func parsePubAck(data []byte) (seq uint64, refusal *apiError, ok bool) {
	if rest, found := bytes.CutPrefix(data, []byte(`{"stream":"`)); found {
		if end := bytes.IndexByte(rest, '"'); end > 0 && bytes.HasSuffix(rest, []byte("}")) {
			if digits, found := bytes.CutPrefix(rest[end:len(rest)-1], []byte(`","seq":`)); found {
				if seq, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
					return seq, nil, true
				}
			}
		}
	}
	var ack struct {
		Stream string
		Seq    *uint64
		Error  *apiError
	}
	switch err := json.Unmarshal(data, &ack); {
	case err != nil:
	case ack.Error != nil && ack.Error.Code != 0:
		return 0, ack.Error, true
	case ack.Stream != "" && ack.Seq != nil:
		return *ack.Seq, nil, true
	}
	return 0, nil, false
}

func classifyRefusal(e *apiError) error {
	stored := func(problem string) bool {
		return e.Code == codeStoreFailed && strings.Contains(e.Description, problem)
	}
	switch {
	case hasCode(e, codeMessageTooLarge, codeHeaderTooLarge), stored("too large"):
		return fmt.Errorf("%w: %w", adapters.ErrTooLarge, e)
	case hasCode(e, codeAccountLimit, codeNoResources, codeNoMemory, codeNoStorage), stored("maximum"), e.Status == 429:
		return fmt.Errorf("%w: %w", adapters.ErrFull, e)
	case e.Status == 400:
		return fmt.Errorf("%w: %w", adapters.ErrRefused, e)
	}
	return e
}
