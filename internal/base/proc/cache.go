package proc

import (
	"sync"
	"time"
)

// Cache lets many goroutines share one scan of the process table.
type Cache struct {
	mu   sync.Mutex
	last Table
}

// Table returns one that was at most maxAge old when it was asked for.
func (c *Cache) Table(maxAge time.Duration) (Table, error) {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if asked.Sub(c.last.At) <= maxAge {
		return c.last, nil
	}
	table, err := Scan()
	if err == nil {
		c.last = table
	}
	return table, err
}
