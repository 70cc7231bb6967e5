package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Planner is the workspace of a task that writes a plan.
type Planner struct{ tree *Tree }

// Planner returns the part of a tree that is about its task's plan.
func (t *Tree) Planner() Planner { return Planner{t} }

func (p Planner) file() string {
	return filepath.Join(p.tree.task.Spec.Place.Subdir, p.tree.task.PlanFile())
}

// Read returns what the agent has written. It follows no link out of the workspace. An error that the agent can mend is
// of the kind Invalid.
func (p Planner) Read() (string, error) {
	root, err := os.OpenRoot(p.tree.Work.Dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	name := p.tree.task.PlanFile()
	f, err := openRegular(root, p.file())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fleet.Invalid.Errorf("there is no file %s in the working directory", name)
	case err != nil:
		return "", fleet.Invalid.Errorf("%s is not a plain file that can be read: %w", name, files.Cause(err))
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, int64(fleet.MaxPlan)+1))
	if len(content) > int(fleet.MaxPlan) {
		return "", fleet.Invalid.Errorf("%s is over %s", name, fleet.MaxPlan)
	}
	return string(content), err
}

// restore puts the task's last plan into a new workspace, for the agent to revise.
func (p Planner) restore() error {
	root, err := os.OpenRoot(p.tree.Work.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return put(root, p.file(), p.tree.task.Plan, 0o644)
}

// dropBranch removes the task's branch, unless a person has moved it or checked it out. The last snapshot holds
// whatever the agent has committed there.
func (p Planner) dropBranch(ctx context.Context) error {
	t := p.tree
	found, err := t.repo.lookUp(ctx, t.branchRef())
	if err != nil || found[t.branchRef()] != (theirRef{id: t.Work.Head}) {
		return err
	}
	return t.repo.git.do(ctx, "update-ref", "-d", t.branchRef(), t.Work.Head)
}
