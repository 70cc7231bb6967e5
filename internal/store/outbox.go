package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Unsent returns the oldest messages in the outbox.
func (r Reader) Unsent(ctx context.Context, limit int) ([]fleet.Message, error) {
	return collect(ctx, r, func(rows *sql.Rows) (m fleet.Message, err error) {
		err = scanRecord(rows, &m, &m.ID)
		return m, err
	}, `SELECT body, id FROM outbox WHERE sent_at = 0 ORDER BY id LIMIT $1`, limit)
}

// MarkSent takes a message out of the outbox.
func (s *Store) MarkSent(ctx context.Context, id int64, at time.Time) error {
	return s.transact(ctx, func(w *writer) { w.exec(`UPDATE outbox SET sent_at = $1 WHERE id = $2`, nanos(at), id) })
}
