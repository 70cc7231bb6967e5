package daemon

import (
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/proc"
)

// processes lets all drivers share one scan of the process table.
type processes struct {
	mu   sync.Mutex
	last proc.Table
}

func (p *processes) table(maxAge time.Duration) (proc.Table, error) {
	asked := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if asked.Sub(p.last.At) <= maxAge {
		return p.last, nil
	}
	table, err := proc.Scan()
	if err == nil {
		p.last = table
	}
	return table, err
}
