package nsqmq

import (
	"bytes"
	"strconv"

	"github.com/nsqio/go-nsq"
)

// Commands that are sent for each message are appended in place, since an
// nsq.Command costs several allocations.

var (
	nop        = wire(nsq.Nop())
	startClose = wire(nsq.StartClose())
)

func wire(c *nsq.Command) []byte {
	var b bytes.Buffer
	_, _ = c.WriteTo(&b) // a Buffer cannot fail
	return b.Bytes()
}

func appendReady(dst []byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, "RDY "...), int64(n), 10), '\n')
}

func appendFinish(dst []byte, id *nsq.MessageID) []byte {
	return append(append(append(dst, "FIN "...), id[:]...), '\n')
}

func appendRequeue(dst []byte, id *nsq.MessageID) []byte {
	return append(append(append(dst, "REQ "...), id[:]...), " 0\n"...)
}

func appendTouch(dst []byte, id *nsq.MessageID) []byte {
	return append(append(append(dst, "TOUCH "...), id[:]...), '\n')
}
