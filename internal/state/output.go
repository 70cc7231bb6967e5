package state

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
)

// OutputChoice picks the outputs to remove from those that may go. Cleaned outputs are those of tasks that were cleaned
// on another host, and kept outputs are all the rest.
type OutputChoice func(kept, cleaned []rules.Output) []rules.Output

// PruneOutput removes the chosen outputs of finished tasks, and returns those that it has removed. A failure to remove
// one output does not keep the others.
func PruneOutput(ctx context.Context, r store.Reader, dir home.Dir, choose OutputChoice) (pruned []rules.Output, failures error) {
	var cleaned, kept []rules.Output
	for _, id := range dir.TasksWithOutput() {
		t, err := r.Task(ctx, id)
		if err != nil && !fleet.NotFound.Of(err) {
			return nil, err
		}
		if err != nil || !rules.MayPrune(t) { // The output of an unknown task is not provably midwatch's.
			continue
		}
		output := rules.Output{Task: id, FinishedAt: t.MovedAt, Size: dir.OutputSize(id)}
		if t.Work.Cleaned {
			cleaned = append(cleaned, output)
		} else {
			kept = append(kept, output)
		}
	}
	for _, output := range choose(kept, cleaned) {
		t, err := r.Task(ctx, output.Task)
		if err != nil {
			return pruned, errors.Join(failures, err)
		}
		if !t.MovedAt.Equal(output.FinishedAt) { // The task was retried while the outputs were measured.
			continue
		}
		if err := dir.Prune(t); err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		pruned = append(pruned, output)
	}
	return pruned, failures
}
