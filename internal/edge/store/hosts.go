package store

import (
	"context"
	"database/sql"

	"github.com/midwatch/midwatch/internal/fleet"
)

// HostQueries reads the hosts that share the store.
type HostQueries struct{ r Reader }

// Hosts returns the queries about the hosts that share the store.
func (r Reader) Hosts() HostQueries { return HostQueries{r} }

func (w *writer) host(h fleet.Host) {
	w.put(h.Rev,
		`INSERT INTO hosts (rev, name, folder, taking, crowded, body) VALUES ($1 + 1, $2, $3, $4, $5, $6)`,
		`UPDATE hosts SET rev = $1 + 1, folder = $3, taking = $4, crowded = $5, body = $6 WHERE name = $2 AND rev = $1`,
		h.Name, h.Folder, flag(h.Serving && !h.Draining), flag(h.Hold != "" || !h.OpensAt.IsZero()), body(w, h))
	w.exec(`DELETE FROM offers WHERE host = $1`, h.Name)
	for _, offer := range h.Offers() {
		w.exec(`INSERT INTO offers (host, offer) VALUES ($1, $2)`, h.Name, offer)
	}
}

// expire ends a host's term. Expiry and renewal write the same row, so one of them comes
// first: either the lease lasts, or the renewal learns of the new term.
func (w *writer) expire(host string) {
	query := `UPDATE hosts SET term = term + 1, expires_at = 0 WHERE name = $1 AND expires_at BETWEEN 1 AND ` + w.store.dialect.now
	w.queue(statement{query, []any{host}, true})
	w.store.server.hangUp(w, host)
}

func (q HostQueries) query(ctx context.Context, rest string, args ...any) ([]fleet.Host, error) {
	return collect(ctx, q.r, func(rows *sql.Rows) (h fleet.Host, err error) {
		err = scanRecord(rows, &h, &h.Rev, &h.Term, instant{&h.SeenAt}, instant{&h.DueAt}, instant{&h.ExpiresAt})
		return h, err
	}, `SELECT body, rev, term, seen_at, due_at, expires_at FROM hosts `+rest, args...)
}

// All returns all the hosts that have joined, by name.
func (q HostQueries) All(ctx context.Context) ([]fleet.Host, error) {
	return q.query(ctx, `ORDER BY name`)
}

// Get returns one host.
func (q HostQueries) Get(ctx context.Context, name string) (fleet.Host, error) {
	found, err := q.query(ctx, `WHERE name = $1`, name)
	if err != nil {
		return fleet.Host{}, err
	}
	if len(found) == 0 {
		return fleet.Host{}, fleet.NotFound.Errorf("there is no host %q", name).Try("`midwatch hosts` lists them")
	}
	return found[0], nil
}

// Lapsed returns the hosts whose leases have run out by the database's clock.
func (q HostQueries) Lapsed(ctx context.Context) ([]fleet.Host, error) {
	return q.query(ctx, `WHERE expires_at BETWEEN 1 AND `+q.r.dialect.now)
}

// OrphanedRuns returns the live runs of terms that have ended.
func (q HostQueries) OrphanedRuns(ctx context.Context) ([]fleet.Run, error) {
	return collect(ctx, q.r, scanRun, `SELECT r.body, r.rev FROM hosts h CROSS JOIN runs r
		WHERE h.term > 0 AND r.live = 1 AND r.host = h.name AND r.term < h.term`)
}

// Loads returns how many runs are live on each host that has any.
func (q HostQueries) Loads(ctx context.Context) (map[string]int, error) {
	loads := map[string]int{}
	_, err := collect(ctx, q.r, func(rows *sql.Rows) (host string, err error) {
		var n int
		err = rows.Scan(&host, &n)
		loads[host] = n
		return host, err
	}, `SELECT host, COUNT(*) FROM runs WHERE live = 1 GROUP BY host`)
	return loads, err
}
