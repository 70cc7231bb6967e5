package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// ReportQueries reads what agents have reported.
type ReportQueries struct{ r Reader }

// Reports returns the queries about what agents have reported.
func (r Reader) Reports() ReportQueries { return ReportQueries{r} }

func (w *writer) report(r fleet.Report) {
	w.appendTo("reports", `kind, topic, task_id, receipt, body`, `$1, $2, $3, $4, $5`, r.Kind, r.Topic, r.Run.Task, r.Receipt, body(w, r))
}

// reporter keeps a task findable by its name in the ops folder. The task stays under an earlier
// name too, so whoever watches that name's file sees the task end after a fallback.
func (w *writer) reporter(t fleet.Task) {
	if !t.Mirrored() {
		return
	}
	by := t.Reporter()
	w.exec(`INSERT INTO reporters (task_id, service, agent, state, started, moved_at) VALUES ($1, $2, $3, '', 0, 0) ON CONFLICT DO NOTHING`,
		t.ID, by.Service, by.Agent)
	w.exec(`UPDATE reporters SET state = $2, started = $3, moved_at = $4 WHERE task_id = $1`,
		t.ID, t.State, flag(t.Started() && !t.State.Finished()), nanos(t.MovedAt))
}

func scanReport(rows *sql.Rows) (r fleet.Report, err error) {
	err = scanRecord(rows, &r)
	return r, err
}

// Received reports whether a report with this receipt is stored.
func (q ReportQueries) Received(ctx context.Context, receipt string) (bool, error) {
	_, found, err := first(ctx, q.r, scanValue[int], `SELECT 1 FROM reports WHERE receipt = $1 AND receipt <> ''`, receipt)
	return found, err
}

// OfTask returns the last reports of a task's runs, oldest first.
func (q ReportQueries) OfTask(ctx context.Context, id fleet.TaskID, limit int) ([]fleet.Report, error) {
	reports, err := collect(ctx, q.r, scanReport, `SELECT body FROM reports WHERE task_id = $1 ORDER BY id DESC LIMIT $2`, id, limit)
	slices.Reverse(reports)
	return reports, err
}

// LastID returns the id of the newest report, or 0.
func (q ReportQueries) LastID(ctx context.Context) (int64, error) {
	id, _, err := first(ctx, q.r, scanValue[int64], `SELECT COALESCE(MAX(id), 0) FROM reports`)
	return id, err
}

// LatestByTopic returns the last report on each topic, among the reports of a kind after an id, oldest first.
func (q ReportQueries) LatestByTopic(ctx context.Context, kind fleet.ReportKind, after int64) ([]fleet.Report, error) {
	return collect(ctx, q.r, scanReport, `SELECT body FROM reports
		WHERE id IN (SELECT MAX(id) FROM reports WHERE kind = $1 AND id > $2 GROUP BY topic) ORDER BY id`, kind, after)
}

// ChangedReporters returns the reporters whose tasks have had an event after an id. A breaker's
// event counts for all unfinished tasks of its service, since a pipeline's steps may share the breaker.
func (q ReportQueries) ChangedReporters(ctx context.Context, after int64) ([]fleet.Reporter, error) {
	return collect(ctx, q.r, func(rows *sql.Rows) (by fleet.Reporter, err error) {
		err = rows.Scan(&by.Service, &by.Agent)
		return by, err
	}, `SELECT service, agent FROM reporters WHERE task_id IN (SELECT task_id FROM events WHERE id > $1
		UNION ALL SELECT t.id FROM events e CROSS JOIN tasks struck CROSS JOIN tasks t
		WHERE e.kind = 'breaker' AND e.id > $1 AND struck.id = e.task_id AND t.service = struck.service
		AND t.state IN ('pending', 'ready', 'running', 'candidate', 'validating', 'reviewing', 'blocked'))`, after)
}

// Portfolio returns what a reporter's status is derived from. It reads a bounded
// number of tasks, however many the reporter has had or has queued.
func (q ReportQueries) Portfolio(ctx context.Context, by fleet.Reporter) (p fleet.Portfolio, err error) {
	p.Reporter = by
	p.LastRuns = map[fleet.TaskID]fleet.Run{}
	for _, state := range fleet.TaskStates() {
		limit := 20
		if state.Finished() {
			limit = 1
		}
		tasks, err := q.r.tasks(ctx, `JOIN reporters o ON o.task_id = t.id WHERE o.service = $1 AND o.agent = $2 AND o.state = $3
			ORDER BY o.started DESC, o.moved_at DESC LIMIT $4`, by.Service, by.Agent, state, limit)
		if err != nil {
			return p, err
		}
		p.Tasks = append(p.Tasks, tasks...)
	}
	keys := []fleet.BreakerKey{fleet.BreakerKey(by)}
	for _, t := range p.Tasks {
		if t.Runs+t.Landings > 0 {
			if p.LastRuns[t.ID], err = q.r.Run(ctx, t.LastRun()); err != nil {
				return p, err
			}
		}
		if t.State.Finished() {
			continue
		}
		gates, err := q.r.Gates().Holding(ctx, t.ID)
		if err != nil {
			return p, err
		}
		p.Gates = append(p.Gates, gates...)
		if !slices.Contains(keys, t.BreakerKey()) {
			keys = append(keys, t.BreakerKey())
		}
	}
	for _, key := range keys {
		b, err := q.r.Breaker(ctx, key)
		if err != nil {
			return p, err
		}
		p.Breakers = append(p.Breakers, b)
	}
	p.Outside, _, err = first(ctx, q.r, scanReport,
		`SELECT body FROM reports WHERE task_id = 0 AND kind = 'status' AND topic = $1 ORDER BY id DESC LIMIT 1`, by.Name())
	return p, err
}
