package natsmq

// maxPulls is how many pulls' worth of bytes may be on their way to one puller.
const maxPulls = 4

// credit decides how much to pull. A message does not say which pull it answers,
// so only totals are kept; a pull that ends says what it left unused.
type credit struct {
	window   int
	maxBatch int // messages in one pull

	unsettled  int
	asked      int // messages that open pulls may still bring
	askedBytes int
}

// next returns how many messages to ask for now in a pull of so many bytes, or
// 0, and counts the pull as made. While one is open, room is saved up so that
// pulls are few.
func (c *credit) next(bytes int) int {
	room := c.window - c.unsettled - c.asked
	if room <= 0 || c.asked > 0 && room < c.window/maxPulls || c.askedBytes > (maxPulls-1)*bytes {
		return 0
	}
	n := min(room, c.maxBatch)
	c.asked += n
	c.askedBytes += bytes
	return n
}

// spend counts what arrived, or what a pull left unused.
func (c *credit) spend(messages, bytes int) {
	c.asked, c.askedBytes = max(c.asked-messages, 0), max(c.askedBytes-bytes, 0)
	if c.askedBytes == 0 {
		c.asked = 0 // a pull that uses its last byte ends without a word
	}
}

// open reports whether the server owes us messages or an end to a pull.
func (c *credit) open() bool { return c.askedBytes > 0 }

// excess reports whether open pulls could overfill the window.
func (c *credit) excess() bool { return c.asked > 0 && c.unsettled+c.asked > c.window }

// forget writes off the open pulls.
func (c *credit) forget() { c.asked, c.askedBytes = 0, 0 }
