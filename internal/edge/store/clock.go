package store

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// afterHours is fleet.Host.Takes in SQL, for the host that $3 names while that is outside its hours.
const afterHours = `(t.any_hour = 1 OR t.parent > 0 AND EXISTS (SELECT 1 FROM runs r
	WHERE r.task_id = t.parent AND r.live = 1 AND r.number > 0 AND (r.host = $3 OR t.label <> '')))`

// AtWork returns the host of each task that has a live run, landings aside.
func (q QueueQueries) AtWork(ctx context.Context) (map[fleet.TaskID]string, error) {
	hosts := map[fleet.TaskID]string{}
	_, err := collect(ctx, q.r, func(rows *sql.Rows) (id fleet.TaskID, err error) {
		var host string
		err = rows.Scan(&id, &host)
		hosts[id] = host
		return id, err
	}, `SELECT task_id, host FROM runs WHERE live = 1 AND number > 0`)
	return hosts, err
}

// OccurrencesDue returns the repeating tasks whose time has come.
func (q QueueQueries) OccurrencesDue(ctx context.Context, now time.Time) ([]fleet.Task, error) {
	return q.r.tasks(ctx, `WHERE repeats_at > 0 AND repeats_at <= $1 ORDER BY repeats_at, id`, nanos(now))
}

// PausesOver returns the tasks that are paused until a time that has come.
func (q QueueQueries) PausesOver(ctx context.Context, now time.Time) ([]fleet.TaskID, error) {
	return collect(ctx, q.r, scanValue[fleet.TaskID], `SELECT id FROM tasks WHERE paused_until > 0 AND paused_until <= $1`, nanos(now))
}

// UsesAccount reports whether any task has been given an account, which a project's own settings may have named.
func (q QueueQueries) UsesAccount(ctx context.Context, name string) (bool, error) {
	_, found, err := first(ctx, q.r, scanValue[int], `SELECT 1 FROM tasks WHERE account = $1 LIMIT 1`, name)
	return found, err
}

// AccountHasTasks reports whether a task that could run is for an account, or for an agent by its record's name.
func (q QueueQueries) AccountHasTasks(ctx context.Context, record string) (bool, error) {
	where, name := `' ' || account || ' ' LIKE $1 ESCAPE '!'`, "% "+likeLiteral.Replace(record)+" %" // See accountColumn.
	if agent, ofAgent := strings.CutPrefix(record, fleet.AgentRecord("")); ofAgent {
		where, name = `agent = $1`, agent
	}
	_, found, err := first(ctx, q.r, scanValue[int], `SELECT 1 FROM tasks WHERE `+pausable+` AND `+where+` LIMIT 1`, name)
	return found, err
}

// CountPaused counts the tasks that a pause of their own holds.
func (q QueueQueries) CountPaused(ctx context.Context) (int, error) {
	n, _, err := first(ctx, q.r, scanValue[int], `SELECT COUNT(*) FROM tasks WHERE paused = 1 AND `+pausable)
	return n, err
}
