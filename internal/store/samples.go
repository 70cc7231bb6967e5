package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/midwatch/midwatch/internal/units"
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

// Samples divides the time since from into steps. For each step that has samples, it adds up the worst that each host saw.
func (r Reader) Samples(ctx context.Context, from time.Time, step time.Duration) ([]Sample, error) {
	return collect(ctx, r, func(rows *sql.Rows) (s Sample, err error) {
		err = rows.Scan(instant{&s.At}, &s.Used, &s.Free)
		return s, err
	}, `SELECT MIN(at), SUM(used), SUM(free) FROM (
		SELECT (at - $1) / $2 AS step, MIN(at) AS at, MAX(used) AS used, MIN(free) AS free FROM samples WHERE at >= $1 GROUP BY 1, host
	) worst GROUP BY step ORDER BY step`, nanos(from), int64(step))
}
