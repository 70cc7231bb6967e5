package runner

import (
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// learnSecrets comes before a runner writes anything, so that the store and the log mask the task's secrets.
func (r *runner) learnSecrets(ctx context.Context) {
	copies := func(ctx context.Context) []secret.Secret { return worktree.CopiedSecrets(ctx, r.tree()) }
	r.host.Store.Secrets.LearnForRun(ctx, r.records.task, copies)
	r.host.Store.Secrets.LearnLogins(r.host.Settings.Get().Logins(), r.records.task)
}

// searchedSteps has the steps of a run whose whole output has been searched for secrets.
type searchedSteps map[string]bool

// catchUp lets the output of a run's steps be masked after the task has ended, and its environment is gone. It searches a
// step once, when the step or the run has ended.
func (searched searchedSteps) catchUp(ctx context.Context, h *host.Local, run fleet.Run) {
	for _, s := range slices.Concat(run.Steps, run.Services) {
		if !searched[s.Name] && (s.Exit != nil || run.State.Ended()) {
			err := h.Store.Secrets.NotePrinted(step.Folder(h.Home.Step(run.ID, s.Name)))
			h.LogFailure(ctx, "search a step's output for secrets", err)
			searched[s.Name] = err == nil
		}
	}
}

// tailOf returns the end of a step's output, masked. It marks its cut, so that half a secret is masked too.
func (r *runner) tailOf(path string, size int64) string {
	tail := files.Tail(path, size)
	if int64(len(tail)) == size {
		tail = secret.CutMark + tail
	}
	return r.host.Store.Secrets.Mask(tail)
}

// warnOfUnopened tells why a command is about to get a reference in place of a secret. The step runs all the same, since
// its text may only quote a reference.
func (r *runner) warnOfUnopened(ctx context.Context, cmd command) error {
	for _, words := range append(slices.Clone(cmd.argv), cmd.stdin) {
		if missing := mask.Unopened(words); missing != "" {
			warning := "this host's state folder lacks the value of " + missing + "; add the task again"
			return r.records.write(ctx, func(j *rules.Journal) { j.Warn(warning) })
		}
	}
	return nil
}
