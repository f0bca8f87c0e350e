package httpsqs

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/chanmq/chanmq/adapters"
)

// The server's limit on a name, and the suffixes of a queue's side queues.
const (
	maxName = 256

	reserved      = "~chanmq."
	heldSuffix    = reserved + "held"    // messages moved out of the way of later ones
	bellSuffix    = reserved + "bell"    // written after held, removed or a rung is
	removedSuffix = reserved + "removed" // marks of messages removed from mid-queue
	largeSuffix   = reserved + "large"   // messages that a receiver may not read

	maxQueueName = maxName - len(removedSuffix)
)

// rungName names the side queue in which a delayed message waits.
func rungName(queue string, rung int) string {
	return fmt.Sprintf("%s%swait.%02d", queue, reserved, rung)
}

// replyQueue names the queue that carries an inbox's replies. The server never
// deletes a queue, so all inboxes share 256 of them.
func replyQueue(inbox string) string {
	return fmt.Sprintf("%sreply.%02x", reserved, crc32.ChecksumIEEE([]byte(inbox))&0xff)
}

// checkName refuses what the server would refuse or cut short.
func checkName(name string, limit int) error {
	switch {
	case name == "":
		return fmt.Errorf("%w: a queue needs a name", adapters.ErrInvalidName)
	case len(name) > limit:
		return fmt.Errorf("%w: it has %d bytes, and on HTTPSQS the limit is %d", adapters.ErrInvalidName, len(name), limit)
	case hasControl(name):
		return fmt.Errorf("%w: on HTTPSQS it cannot hold a control character", adapters.ErrInvalidName)
	}
	return nil
}

// checkQueueName also leaves room for the side queues, and keeps clear of them.
func checkQueueName(name string) error {
	if strings.Contains(name, reserved) {
		return fmt.Errorf("%w: %q is kept for the names of side queues", adapters.ErrInvalidName, reserved)
	}
	return checkName(name, maxQueueName)
}

func hasControl(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == 0x7f })
}
