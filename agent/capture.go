package agent

import "fmt"

// capture keeps the start and the end of a stream, which is where a command says
// what it set out to do and how that went. It never holds the writer up.
type capture struct {
	limit      int
	head, tail []byte
	total      int64
}

func (c *capture) Write(p []byte) (int, error) {
	c.total += int64(len(p))
	fits := min(c.limit/2-len(c.head), len(p))
	c.head = append(c.head, p[:fits]...)
	// The tail may grow to twice its size, so that each byte is moved only once.
	c.tail = append(c.tail, p[fits:]...)
	if len(c.tail) > c.limit {
		c.tail = append(c.tail[:0], c.end()...)
	}
	return len(p), nil
}

func (c *capture) end() []byte { return c.tail[max(len(c.tail)-(c.limit-c.limit/2), 0):] }

func (c *capture) dropped() int64 { return max(c.total-int64(c.limit), 0) }

func (c *capture) String() string {
	if c.dropped() == 0 {
		return string(c.head) + string(c.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes are left out]\n%s", c.head, c.dropped(), c.end())
}
