package store

import (
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
)

// IssueQueries reads the tasks that were made from a forge's issues.
type IssueQueries struct{ r Reader }

// Issues returns the queries about tasks that were made from a forge's issues.
func (r Reader) Issues() IssueQueries { return IssueQueries{r} }

// Task returns the latest task that was made from an issue, or the zero task.
func (q IssueQueries) Task(ctx context.Context, issue fleet.Issue) (fleet.Task, error) {
	tasks, err := q.r.tasks(ctx, `WHERE id = (SELECT MAX(task_id) FROM issue_tasks WHERE issue = $1)`, issue.Key())
	if len(tasks) == 0 {
		return fleet.Task{}, err
	}
	return tasks[0], err
}

// Unfinished returns the unfinished tasks that were made from issues.
func (q IssueQueries) Unfinished(ctx context.Context) ([]fleet.Task, error) {
	return q.r.tasks(ctx, `WHERE id IN (SELECT task_id FROM issue_tasks WHERE unfinished = 1) ORDER BY id`)
}

func (w *writer) issue(t fleet.Task) {
	if key := t.Spec.Issue.Key(); key != "" {
		w.exec(`INSERT INTO issue_tasks (issue, task_id, unfinished) VALUES ($1, $2, $3)
			ON CONFLICT (issue, task_id) DO UPDATE SET unfinished = $3`, key, t.ID, flag(!t.State.Finished()))
	}
}
