package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func scanMessage(rows *sql.Rows) (m fleet.Message, err error) {
	err = scanRecord(rows, &m, &m.ID)
	return m, err
}

// UnsentAfter returns the message in the outbox that follows an id.
func (r Reader) UnsentAfter(ctx context.Context, id int64) (fleet.Message, bool, error) {
	return first(ctx, r, scanMessage, `SELECT body, id FROM outbox WHERE sent_at = 0 AND id > $1 ORDER BY id LIMIT 1`, id)
}

// Settle records that some channels are through with a message, together with the
// change that explains why. Once all channels are, the message leaves the outbox.
func (s *Store) Settle(ctx context.Context, id int64, some, all []string, why fleet.Change) error {
	return s.transact(ctx, func(w *writer) {
		// This locks the row against another channel's courier.
		if !w.wrote(`UPDATE outbox SET sent_at = 0 WHERE id = $1 AND sent_at = 0`, id) {
			return
		}
		m, found, err := first(w.ctx, w.reader(), scanMessage, `SELECT body, id FROM outbox WHERE id = $1`, id)
		w.err = err
		if !found {
			return
		}
		m.Settled = slices.Compact(slices.Sorted(slices.Values(append(m.Settled, some...))))
		sentAt := why.At
		if slices.ContainsFunc(all, func(name string) bool { return !slices.Contains(m.Settled, name) }) {
			sentAt = time.Time{}
		}
		w.change = why
		w.exec(`UPDATE outbox SET sent_at = $1, body = $2 WHERE id = $3`, nanos(sentAt), body(w, m), id)
		each(why.Events, w.event)
	})
}
