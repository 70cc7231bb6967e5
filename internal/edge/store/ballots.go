package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// BallotQueries reads ballots.
type BallotQueries struct{ r Reader }

// Ballots returns the queries about ballots.
func (r Reader) Ballots() BallotQueries { return BallotQueries{r} }

func scanBallot(rows *sql.Rows) (b fleet.Ballot, err error) {
	err = scanRecord(rows, &b, &b.ID, &b.Rev)
	return b, err
}

// Get returns one ballot, if there is one with that id.
func (q BallotQueries) Get(ctx context.Context, id string) (fleet.Ballot, bool, error) {
	return first(ctx, q.r, scanBallot, `SELECT body, id, rev FROM ballots WHERE id = $1`, id)
}

// ToRetire returns a channel's ballots whose buttons are spent, and whose messages do not say so yet.
func (q BallotQueries) ToRetire(ctx context.Context, channel string) ([]fleet.Ballot, error) {
	return collect(ctx, q.r, scanBallot, `SELECT b.body, b.id, b.rev FROM ballots b JOIN gates g ON g.id = b.gate_id
		WHERE b.channel = $1 AND b.retired_at = 0 AND (b.used = 1 OR g.is_open = 0) ORDER BY g.id, b.id`, channel)
}

// AnyInPlay reports whether a channel has a ballot that is not retired, or was retired only after a time.
func (q BallotQueries) AnyInPlay(ctx context.Context, channel string, after time.Time) (bool, error) {
	_, found, err := first(ctx, q.r, scanValue[int], `SELECT 1 FROM ballots WHERE channel = $1 AND retired_at = 0
		UNION ALL SELECT 1 FROM ballots WHERE channel = $1 AND retired_at > $2 LIMIT 1`, channel, nanos(after))
	return found, err
}

func (w *writer) ballot(b fleet.Ballot) {
	w.put(b.Rev,
		`INSERT INTO ballots (rev, id, gate_id, channel, used, retired_at, body) VALUES ($1 + 1, $2, $3, $4, $5, $6, $7)`,
		`UPDATE ballots SET rev = $1 + 1, gate_id = $3, channel = $4, used = $5, retired_at = $6, body = $7 WHERE id = $2 AND rev = $1`,
		b.ID, b.Gate, b.Channel, flag(b.Used()), nanos(b.RetiredAt), body(w, b))
}
