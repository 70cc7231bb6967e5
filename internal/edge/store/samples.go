package store

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

// Sample is how much memory runs held at one time, and how much was left.
type Sample struct {
	At   time.Time
	Used units.Size
	Free *units.Size
}

// AddSample stores a host's sample, and forgets all that are older by more than keep.
func (s *Store) AddSample(ctx context.Context, host string, sample Sample, keep time.Duration) error {
	return s.transact(ctx, func(w *writer) {
		w.exec(`DELETE FROM samples WHERE at < $1`, nanos(sample.At.Add(-keep)))
		w.exec(`INSERT INTO samples (at, host, used, free) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			nanos(sample.At), host, sample.Used, sample.Free)
	})
}
