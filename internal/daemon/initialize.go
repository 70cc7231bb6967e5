package daemon

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/worktree"
)

// initialize gives the run a working directory that is set up, or ends the run
// before any token is spent.
func (r *driver) initialize(ctx context.Context) error {
	if len(r.run.Steps) == 0 && !r.task.Spec.Place.InPlace && r.run.Stop == nil {
		failure, err := r.prepare(ctx)
		if err != nil {
			return err
		}
		if failure != nil {
			return r.finish(ctx, *failure)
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

// prepare makes or completes the worktree, or returns why it cannot be.
func (r *driver) prepare(ctx context.Context) (*fleet.Verdict, error) {
	if r.task.Spec.Place.Travels() { // An earlier worktree of the task's may be on its way out.
		attendance, err := r.home.Attend(ctx, r.task.ID)
		if fleet.Conflict.Of(err) {
			return nil, errors.New("its earlier worktree on this host is still in use")
		} else if err != nil {
			return nil, err
		}
		defer attendance.Release()
	}
	if r.task.Restart != "" {
		if failure, err := r.restart(ctx); failure != nil || err != nil {
			return failure, err
		}
	}
	predecessors, err := r.store.TasksByID(ctx, r.task.Spec.After)
	if err == nil && r.task.Work.Tree != fleet.TreeAbsent && !r.tree().Exists() {
		// First, or one that is only half restored would pass for whole.
		err = r.record(ctx, func(j *rules.Journal) { j.Task.Work.Tree, j.Task.Work.Vanished = fleet.TreeAbsent, true })
	}
	if err != nil {
		return nil, err
	}
	tree := r.tree()
	var failure error
	switch tree.Work.Tree {
	case fleet.TreeAbsent:
		failure = tree.Create(ctx, predecessors)
		r.failed(ctx, "record a warning", r.noteSalvage(ctx, r.task.ID, tree))
	case fleet.TreeCreated: // A retry may have new globs, or the files may exist now.
		failure = tree.CopyIn(ctx)
	}
	if failure == nil && r.run.ByHand == "" {
		failure = tree.CatchUp(ctx)
	}
	if failure == nil {
		failure = tree.EnsureSubdir()
	}
	if r.outwaits(failure) {
		return nil, failure
	}
	if err := r.record(ctx, func(j *rules.Journal) { j.Task.Work = tree.Work }); err != nil || failure == nil {
		return nil, err
	}
	return new(r.unprepared("its worktree could not be prepared", failure)), nil
}

// restart gives up the task's worktree and branch, once all their work is saved.
func (r *driver) restart(ctx context.Context) (*fleet.Verdict, error) {
	tree, from := r.tree(), r.task.Restart
	ref, failure := tree.SetAside(ctx, r.run.Epoch)
	if failure == nil {
		tree.Work.Tree, tree.Work.Vanished = fleet.TreeAbsent, false
		if err := r.record(ctx, func(j *rules.Journal) { j.Task.Work = tree.Work }); err != nil {
			return nil, err
		}
		failure = tree.Rewind(ctx, from)
	}
	if r.outwaits(failure) {
		return nil, failure
	} else if failure != nil {
		return new(r.unprepared("it could not start afresh", failure)), nil
	}
	return nil, r.record(ctx, func(j *rules.Journal) {
		if j.Task.Work, j.Task.Restart = tree.Work, ""; ref != "" && from == fleet.FromBase {
			j.Warn("the work that was rolled back is saved as " + ref)
		}
	})
}

// savedEnv returns the environment of the shell that added the task, or else our own.
func (r *driver) savedEnv() proc.Env { return r.envOf(r.task) }

func (d *daemon) envOf(t fleet.Task) proc.Env {
	if env, err := home.ReadEnv(d.home.EnvFile(t.Env)); err == nil {
		return env
	}
	if d.store.Shared() {
		return d.hostEnv()
	}
	return d.Env
}

// hostEnv is the environment of a task whose own is on another host: ours, less our own secrets.
func (d *daemon) hostEnv() proc.Env { return d.settings.get().Conceal(d.Env) }

func (r *driver) unprepared(what string, failure error) fleet.Verdict {
	return r.shunned.judge(r.task, gitVerdict(fleet.SetupFailed, what, failure), failure)
}

// tree returns the run's worktree. If the daemon is leaving, a failure of git is
// no verdict; it never becomes one, as the next write to the store fails too.
func (r *driver) tree() *worktree.Tree {
	t := r.task
	t.Work.Dir, t.Spec = r.workdir(), t.Validation()
	return r.treeOf(t)
}

func (d *daemon) treeOf(t fleet.Task) *worktree.Tree {
	return worktree.Site{Store: d.store.ID(), Host: d.host, Home: d.home}.Of(t, d.envOf(t), d.settings.get().Host.GitTimeout)
}

func gitVerdict(outcome fleet.Outcome, what string, err error) fleet.Verdict {
	_, remedy := fleet.Explain(err)
	return fleet.Verdict{Outcome: outcome, Reason: what + ": " + text.Line(err.Error(), 1000), Remedy: remedy}
}
