package daemon

import (
	"context"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/worktree"
)

// initialize gives the run a working directory that is set up, or ends the run
// before any token is spent.
func (r *driver) initialize(ctx context.Context) error {
	if len(r.run.Steps) == 0 && !r.task.Spec.Place.InPlace && r.run.Stop == nil {
		predecessors, err := r.store.TasksByID(ctx, r.task.Spec.After)
		if err != nil {
			return err
		}
		tree := r.tree()
		failure := r.withGit(ctx, func(ctx context.Context) error { return prepare(ctx, tree, predecessors) })
		if err := r.record(ctx, func(j *rules.Journal) { j.Task.Work = tree.Work }); err != nil {
			return err
		}
		if failure != nil {
			return r.finish(ctx, gitVerdict(fleet.SetupFailed, "its worktree could not be prepared", failure))
		}
	}
	if r.task.Work.Tree != fleet.TreeSetUp {
		v, err := r.runScripts(ctx, fleet.StepSetup, r.task.Spec.Setup)
		if err != nil {
			return err
		}
		if v.Outcome != fleet.Success {
			return r.finish(ctx, v)
		}
	}
	if r.run.Stop != nil {
		return r.finish(ctx, fleet.Verdict{})
	}
	return r.record(ctx, (*rules.Journal).Initialized)
}

func prepare(ctx context.Context, tree *worktree.Tree, predecessors []fleet.Task) (err error) {
	switch {
	case !tree.Exists():
		err = tree.Create(ctx, predecessors)
	case tree.Work.Tree == fleet.TreeCreated: // A retry may have new globs, or the files may exist now.
		err = tree.CopyIn(ctx)
	}
	if err != nil {
		return err
	}
	return tree.EnsureSubdir()
}

// savedEnv returns the environment of the shell that added the task, or else our own.
func (r *driver) savedEnv() proc.Env {
	if env, err := home.ReadEnv(r.home.EnvFile(r.task.Env)); err == nil {
		return env
	}
	return r.Env
}

func (r *driver) tree() *worktree.Tree { return worktree.Of(r.task, r.store.ID(), r.savedEnv()) }

// withGit runs work under the deadline for git. If the daemon is leaving the
// failure is no verdict, and the caller's next write to the store fails too.
func (r *driver) withGit(ctx context.Context, work func(context.Context) error) error {
	if limit := r.settings.get().Host.GitTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("git_timeout is %s", units.Duration(limit)))
		defer cancel()
	}
	return work(ctx)
}

func gitVerdict(outcome fleet.Outcome, what string, err error) fleet.Verdict {
	_, remedy := fleet.Explain(err)
	return fleet.Verdict{Outcome: outcome, Reason: what + ": " + text.Line(err.Error(), 1000), Remedy: remedy}
}
