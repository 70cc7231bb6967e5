package runner

import (
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/rules"
)

// learnSecrets comes before a runner writes anything, so that the store and the log mask the task's secrets.
func (r *runner) learnSecrets(ctx context.Context) {
	copies := func(ctx context.Context) []secret.Secret { return worktree.CopiedSecrets(ctx, r.tree()) }
	r.host.Store.Secrets.LearnForRun(ctx, r.records.task, copies)
	r.host.Store.Secrets.LearnLogins(r.host.Settings.Get().Logins(), r.records.task)
}

// notePrintedSecrets lets the output of the run's steps be masked after the task has ended, and its environment is gone.
func (r *runner) notePrintedSecrets(ctx context.Context) {
	if r.searched == nil {
		r.searched = map[string]bool{}
	}
	for _, s := range slices.Concat(r.records.run.Steps, r.records.run.Services) {
		if !r.searched[s.Name] {
			err := r.host.Store.Secrets.NotePrinted(step.Folder(r.host.Home.Step(r.records.id, s.Name)))
			r.host.LogFailure(ctx, "search a step's output for secrets", err)
			r.searched[s.Name] = err == nil && s.Exit != nil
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
