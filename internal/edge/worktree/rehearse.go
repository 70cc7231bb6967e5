package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Rehearsal merges tasks in turn as their landings would, with no checks. It moves no ref, and keeps the objects
// that it makes in a temporary folder.
type Rehearsal struct {
	dir     string
	objects map[string]string      // the temporary folder for each repository
	merged  map[string][]rehearsed // for each target of each repository
}

type rehearsed struct {
	task fleet.TaskID
	fleet.Merge
}

// Forecast is how a rehearsed merge went.
type Forecast struct {
	Conflicts []string // files
	// WithTarget says that the work conflicts with the target as it is now. With lists the earlier tasks that it conflicts with.
	WithTarget bool
	With       []fleet.TaskID
	Cargo      *fleet.Cargo
	// Keep makes the merge a part of what later tasks are merged with. It is nil after a conflict.
	Keep func()
}

// NewRehearsal begins one, which the caller must close.
func NewRehearsal() (*Rehearsal, error) {
	dir, err := os.MkdirTemp("", "midwatch-rehearsal-")
	return &Rehearsal{dir: dir, objects: map[string]string{}, merged: map[string][]rehearsed{}}, err
}

// Close removes all that the rehearsal has made.
func (r *Rehearsal) Close() { _ = os.RemoveAll(r.dir) }

// Stage returns a copy of a tree whose git writes its objects to the rehearsal's folder.
func (r *Rehearsal) Stage(t *Tree) (*Tree, error) {
	gitDir := t.repo.place.GitDir
	if r.objects[gitDir] == "" {
		dir, err := os.MkdirTemp(r.dir, "objects")
		if err != nil {
			return nil, err
		}
		alternates := filepath.Join(dir, "info", "alternates")
		err = errors.Join(os.Mkdir(filepath.Dir(alternates), 0o700), os.WriteFile(alternates, []byte(gitDir+"/objects\n"), 0o600))
		if err != nil {
			return nil, err
		}
		r.objects[gitDir] = dir
	}
	staged := *t
	apart := "GIT_OBJECT_DIRECTORY=" + r.objects[gitDir]
	staged.repo.git, staged.repo.plainGit = t.repo.git.withEnv(apart), t.repo.plainGit.withEnv(apart)
	return &staged, nil
}

// Try merges a task's work with its target and all that has been kept for that.
func (r *Rehearsal) Try(ctx context.Context, own *Tree, l fleet.Landing, find TaskFinder) (f Forecast, err error) {
	target, err := own.Targets().BranchTip(ctx, l.Into)
	if err != nil {
		return f, err
	}
	m := fleet.Merge{Into: l.Into, Base: target, Squash: l.Squash}
	if m.Head, err = own.tip(ctx); err != nil {
		return f, err
	}
	t, err := r.Stage(own)
	if err != nil {
		return f, err
	}
	slot := t.repo.place.GitDir + ":" + l.Into
	ahead := r.merged[slot]
	if len(ahead) > 0 {
		m.Base = ahead[len(ahead)-1].Commit
	}
	if f.Cargo, err = t.Targets().Cargo(ctx, m, find); err != nil {
		return f, err
	}
	m.Head, err = t.arriving(ctx, m, func(commit string) string { return commit })
	if conflict, ok := errors.AsType[*Conflict](err); ok {
		f.Conflicts, f.WithTarget = conflict.Paths, true
		return f, nil
	} else if err != nil {
		return f, err
	}
	g := t.repo.remoteGit() // In the user's checkout git sees the attributes, which may say how a file is merged.
	tree, conflicts, err := g.mergeTree(ctx, m.Base, m.Head)
	if gitSaid(err, "usage:") || gitSaid(err, "unknown rev") {
		return f, fleet.Invalid.Errorf("a dry run takes git 2.38 or later")
	} else if err != nil {
		return f, err
	}
	if len(conflicts) > 0 {
		f.Conflicts = conflicts
		return f, f.blame(ctx, g, target, m.Head, ahead)
	}
	parents := []string{m.Base, m.Head}
	if m.Squash {
		parents = parents[:1]
	}
	m.Commit, err = g.graft(ctx, tree, parents...)
	f.Keep = func() { r.merged[slot] = append(ahead, rehearsed{t.task.ID, m}) }
	return f, err
}

// blame finds what a commit conflicts with: the target by itself, or some of the merges ahead that have changed those files.
func (f *Forecast) blame(ctx context.Context, g git, target, head string, ahead []rehearsed) error {
	inConflict := func(file string) bool { return slices.Contains(f.Conflicts, file) }
	conflictsWith := func(commit string) (bool, error) {
		_, files, err := g.mergeTree(ctx, commit, head)
		return slices.ContainsFunc(files, inConflict), err
	}
	var err error
	if f.WithTarget, err = conflictsWith(target); err != nil {
		return err
	}
	var suspects []fleet.TaskID
	for _, m := range ahead {
		changed, err := g.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", m.Base, m.Commit, "--")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(changed, inConflict) {
			continue
		}
		suspects = append(suspects, m.task)
		if conflicts, err := conflictsWith(m.Head); err != nil {
			return err
		} else if conflicts {
			f.With = append(f.With, m.task)
		}
	}
	if !f.WithTarget && len(f.With) == 0 { // It takes them together, or a squash.
		f.With = suspects
	}
	return nil
}

// Absorbed reports whether a target has all of the task's work: in its history, in that of some branches which
// were squashed into it, or as a change that a merge would only repeat.
func (r *Rehearsal) Absorbed(ctx context.Context, own *Tree, into string, squashed []string) (bool, error) {
	target, err := own.Targets().BranchTip(ctx, into)
	if err != nil {
		return false, err
	}
	tip, err := own.tip(ctx)
	if err != nil {
		return false, err
	}
	t, err := r.Stage(own)
	if err != nil {
		return false, err
	}
	g, revisions := t.repo.git, []string{tip, "^" + target}
	for _, head := range squashed {
		revisions = append(revisions, "^"+head)
	}
	if lacking, err := g.commits(ctx, revisions, "--max-count=1"); len(lacking) == 0 {
		return err == nil, err
	}
	merged, conflicts, unknown := g.mergeTree(ctx, target, tip) // A git before 2.38 cannot tell, and the landing finds out.
	before, err := g.run(ctx, "rev-parse", target+"^{tree}")
	return unknown == nil && len(conflicts) == 0 && merged == before, err
}
