package store

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

// planner notes how SQLite would answer each query that passes through it.
type planner struct {
	store *Store
	steps []string
}

func (p *planner) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	steps, err := collect(ctx, p.store.Reader, func(rows *sql.Rows) (detail string, err error) {
		err = rows.Scan(new(int), new(int), new(int), &detail)
		return detail, err
	}, `EXPLAIN QUERY PLAN `+query, args...)
	if err != nil {
		return nil, err
	}
	p.steps = append(p.steps, steps...)
	return p.store.db.QueryContext(ctx, query, args...)
}

// These indexes leave history out, so a walk along one is cheap.
var liveIndex = regexp.MustCompile(`INDEX (tasks_in_turn|tasks_doubtful|tasks_followed|runs_live|gates_open|alerts_open|outbox_unsent)\b`)

func TestTheDaemonsCyclesReadOnlyWhatIsLive(t *testing.T) {
	f := fixture{t, openAt(t, tempPath(t))}
	f.commit(fleet.Change{Tasks: []fleet.Task{task(1, fleet.TaskRunning, live)}, Runs: []fleet.Run{run(1, 1, fleet.RunRunning)}})
	ctx := t.Context()
	for _, c := range []struct {
		name    string
		query   func(Reader) error
		index   string
		maySort bool // since its rows are few
	}{
		{"Queue", func(r Reader) error { return read(r.Queue().Ready(ctx, noon, "here", fleet.Full{}, 64)).err }, "tasks_in_turn", false},
		{"Unclaimed", func(r Reader) error { return read(r.Queue().Unclaimed(ctx, noon, 1)).err }, "tasks_in_turn", false},
		{"LandingLine", func(r Reader) error { return read(r.Queue().LandingLine(ctx)).err }, "tasks_by_state", false},
		{"Candidates", func(r Reader) error { return read(r.Queue().Candidates(ctx, noon, "here", ids{1})).err }, "tasks_1 (id=?)", false},
		{"Watched", func(r Reader) error { return read(r.Watched(ctx)).err }, "tasks_begun", false},
		{"Mending", func(r Reader) error { return read(r.Pipelines().AwaitingFix(ctx)).err }, "tasks_mending", false},
		{"NextDue", func(r Reader) error { _, _, err := r.Queue().NextDue(ctx, noon); return err }, "tasks_waiting", false},
		{"LiveOn", func(r Reader) error { return read(r.LiveRunHeads(ctx, "here")).err }, "runs_live", false},
		{"HasWork", func(r Reader) error { return read(r.HasWork(ctx)).err }, "tasks_by_state", false},
		{"OpenAlerts", func(r Reader) error { return read(r.OpenAlerts(ctx)).err }, "alerts_open", true},
		{"UnsentAfter", func(r Reader) error { _, _, err := r.UnsentAfter(ctx, 0); return err }, "outbox_unsent", false},
		{"EnvInUse", func(r Reader) error { return read(r.EnvInUse(ctx, "shell")).err }, "tasks_by_env", false},
		{"Issues.Unfinished", func(r Reader) error { return read(r.Issues().Unfinished(ctx)).err }, "issue_tasks_unfinished", false},
		{"Followed", func(r Reader) error { return read(r.Queue().Followed(ctx)).err }, "tasks_followed", false},
		{"Remarks", func(r Reader) error { return read(r.History().Remarks(ctx, noon, 0)).err }, "tasks_doubtful", false},
		{"DossierToFinish", func(r Reader) error { return read(r.DossierToFinish(ctx, 1)).err }, "(after_id=?)", false},
		{"Dossier", func(r Reader) error { return read(r.Dossier(ctx, 1)).err }, "(after_id=?)", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := &planner{store: f.store}
			if err := c.query(f.store.through(p)); err != nil {
				t.Fatal(err)
			}
			costly := slices.ContainsFunc(p.steps, func(step string) bool {
				scansSmallTable := step == "SCAN accounts" || step == "SCAN schedules"
				return strings.HasPrefix(step, "SCAN") && !scansSmallTable && !liveIndex.MatchString(step) ||
					strings.Contains(step, "AUTOMATIC") ||
					strings.Contains(step, "TEMP B-TREE") && !c.maySort
			})
			if plan := strings.Join(p.steps, "\n"); costly || !strings.Contains(plan, c.index) {
				t.Errorf("want a plan by %s that neither scans nor sorts, got:\n%s", c.index, plan)
			}
		})
	}
}
