package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// The actions on a run's worktree.

// tree returns the workspace of the run's steps. That of a landing or a trial is a scratch one, beside its task's.
func (r *runner) tree() *worktree.Tree {
	t, run := r.records.task, r.records.run
	t.Spec = t.Validation()
	tree := r.host.Tree(t)
	if run.ID.Lands() || run.Trial() != nil {
		tree = tree.Scratch(r.workdir())
	}
	if services := run.LiveServices(); len(services) > 0 {
		markers := make([]string, len(services))
		for i, service := range services {
			markers[i] = r.marker(service.Name)
		}
		tree.OpenInServices = func() []string { return filesOpenIn(markers) }
	}
	return tree
}

// resultOf tells the rules where an action has left a tree, and what kind its failure is of, if it had one.
func (r *runner) resultOf(tree *worktree.Tree, err error) rules.Result {
	result := rules.Result{Work: tree.Work, Strays: tree.Strays, Undelivered: tree.Undelivered, Unsigned: tree.Unsigned}
	if err == nil {
		return result
	}
	result.Failure = &rules.GitFailure{
		Err:            err,
		Transient:      worktree.Transient(err),
		DiskUnwritable: r.host.Home.Writable() != nil,
		Refused:        errors.Is(err, worktree.ErrRefused),
	}
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		result.Failure.Conflicts = conflict.Error()
	}
	return result
}

// noteRefusal keeps the host from the other tasks of a remote that would not give it a worktree.
func (r *runner) noteRefusal(result rules.Result) {
	if f := result.Failure; f != nil && f.Refused {
		r.host.Refusals.Add(r.records.task.Spec.Place.Remote, f.Err)
	}
}

// makeTree does one of the actions that come before a task's setup.
func (r *runner) makeTree(ctx context.Context, a rules.Action) (result rules.Result, err error) {
	task, tree := r.records.task, r.tree()
	if task.Spec.Place.Travels() { // An earlier worktree of the task's may be on its way out.
		attendance, err := r.host.Home.Attend(ctx, task.ID)
		if fleet.Conflict.Of(err) {
			return result, errors.New("its earlier workspace on this host is still in use")
		}
		if err != nil {
			return result, err
		}
		defer attendance.Release()
	}
	switch a.Kind {
	case rules.DoSetAside:
		ref, failure := tree.SetAside(ctx, r.records.run.Epoch)
		result = r.resultOf(tree, failure)
		result.SavedAs = ref
	case rules.DoRewind:
		result = r.resultOf(tree, tree.Rewind(ctx, a.From))
		result.SavedAs = tree.Salvaged
	default:
		result, err = r.prepare(ctx, tree, a.CatchUp)
	}
	r.noteRefusal(result)
	return result, err
}

func (r *runner) prepare(ctx context.Context, tree *worktree.Tree, catchUp bool) (rules.Result, error) {
	if r.records.task.Work.Tree != fleet.TreeAbsent && !tree.Exists() {
		return rules.Result{Vanished: true}, nil
	}
	var failure error
	switch tree.Work.Tree {
	case fleet.TreeAbsent:
		predecessors, err := r.predecessors(ctx)
		if err != nil {
			return rules.Result{}, err
		}
		failure = r.create(ctx, tree, predecessors)
	case fleet.TreeCreated: // A retry may have new globs, or the files may exist now.
		failure = cmp.Or(tree.Reopen(ctx), tree.CopyIn(ctx))
	case fleet.TreeSetUp:
		failure = tree.Reopen(ctx)
	}
	if failure == nil && catchUp {
		failure = tree.CatchUp(ctx)
	}
	if failure == nil {
		failure = tree.EnsureSubdir()
	}
	result := r.resultOf(tree, failure)
	result.SavedAs = tree.Salvaged
	return result, nil
}

func (r *runner) predecessors(ctx context.Context) ([]fleet.Task, error) {
	return r.host.Store.TasksByID(ctx, r.records.task.Spec.After)
}

func (r *runner) save(ctx context.Context, a rules.Action) (rules.Result, error) {
	r.checkpoints.stop()
	tree := r.tree()
	if failure := tree.Save(ctx, r.records.run.Epoch); failure != nil {
		return r.resultOf(tree, failure), nil
	}
	var problem string
	var unmerged, marked []string
	var failure error
	if a.Stage && tree.Undelivered == nil {
		problem, failure = tree.Stage(ctx)
	}
	if a.CheckMerge && failure == nil && problem == "" {
		predecessors, err := r.predecessors(ctx)
		if err != nil {
			return rules.Result{}, err
		}
		unmerged, failure = tree.Unmerged(ctx, predecessors)
		if failure == nil && len(unmerged) == 0 {
			marked, failure = tree.FilesWithConflictMarkers(ctx, predecessors)
		}
	}
	var plan rules.Plan
	if a.ReadPlan && failure == nil {
		plan, failure = readPlan(r.records.task, tree)
	}
	result := r.resultOf(tree, failure)
	result.Problem, result.Unmerged, result.Marked, result.Plan = problem, unmerged, marked, plan
	return result, nil
}

func (r *runner) restage(ctx context.Context) rules.Result {
	tree := r.tree()
	uncommitted, failure := tree.Restage(ctx)
	result := r.resultOf(tree, failure)
	result.Uncommitted = uncommitted
	return result
}

func (r *runner) seal(ctx context.Context, a rules.Action) rules.Result {
	tree := r.tree()
	if a.Snapshot {
		if failure := tree.Save(ctx, r.records.run.Epoch); failure != nil {
			return r.resultOf(tree, failure)
		}
	}
	if !a.Measure {
		return r.resultOf(tree, nil)
	}
	if failure := tree.MeasureBranch(ctx); failure != nil {
		return r.resultOf(tree, failure)
	}
	if r.records.task.Pull.Number == 0 { // A pull request has its cargo until the next push.
		tree.Work.Cargo = nil
	}
	if landing := r.records.task.Landing(); landing.Human {
		// An approval clears only what its gate has named, and the landing measures again. So a failure costs at most a second gate.
		tree.Work.Cargo, _ = tree.Targets().CargoFor(ctx, landing.Into, r.host.Store.Task)
	}
	sealing, failure := tree.Seal(ctx)
	result := r.resultOf(tree, failure)
	result.Sealing = sealing
	return result
}

// beforeStep readies the workspace for a step that is about to start.
func (r *runner) beforeStep(ctx context.Context, s fleet.Step) error {
	tree := r.tree()
	if s.Kind == fleet.StepCheck {
		if err := r.unlessDamage(ctx, tree.Files().BeforeCheck(ctx)); err != nil {
			return err
		}
	}
	return tree.Guard().Arm(ctx)
}

// afterStep sees to the workspace before a step's end is on record. It notes which files are the step's, signs the commit
// that the step could not from its sandbox and, once nothing of the run is live, makes the workspace safe for a person's git.
func (r *runner) afterStep(ctx context.Context, a rules.Action, exit fleet.Exit, endedServices int) (unsigned bool, err error) {
	tree := r.tree()
	guard := tree.Guard()
	if a.Sign && exit.OK() {
		unsigned, err = guard.Sign(ctx)
	}
	err = errors.Join(err, tree.Files().AfterStep(ctx, a.Step.Kind, exit.OK()))
	if endedServices == len(r.records.run.LiveServices()) {
		err = errors.Join(err, guard.Disarm(ctx))
	}
	return unsigned, r.unlessDamage(ctx, err)
}

// weigh returns the disk that the run's own workspace and temporary folder take after a step that may have filled them.
func (r *runner) weigh(ctx context.Context, s fleet.Step) units.Size {
	fills := s.Kind == fleet.StepSetup || s.Kind == fleet.StepAgent || s.Kind == fleet.StepCheck
	if !fills || s.Trial != "" || r.records.task.Spec.Place.InPlace || r.host.Settings.Get().Host.MinFreeDisk == 0 {
		return 0
	}
	bytes, _ := files.Space(ctx, r.tree().Work.Dir, r.allotment.TempDir) // A part of it is better than none.
	r.disk.Store(bytes)
	return units.Size(bytes)
}

// unlessDamage returns a failure of git's if it is the host's fault. Any other is what a step has done to its own
// repository, which the next save reports.
func (r *runner) unlessDamage(ctx context.Context, err error) error {
	if worktree.Transient(err) || ctx.Err() != nil || err != nil && r.host.Home.Writable() != nil {
		return err
	}
	r.host.LogFailure(ctx, "tidy the repository of run "+r.records.id.String(), err)
	return nil
}
