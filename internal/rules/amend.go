package rules

import "github.com/midwatch/midwatch/internal/fleet"

// Amendment is what a retry changes about a task.
type Amendment struct {
	Spec fleet.Spec
	Env  string // the saved environment of the shell that retries it
	// NewSetup means that setup commands or files to copy were given.
	NewSetup bool
}

// Apply returns the dossier that Retry or Rollback decides on. A worktree with a new setup must be set up again.
func (a Amendment) Apply(dossier fleet.Dossier) fleet.Dossier {
	t := &dossier.Task
	t.Spec = a.Spec
	t.Env = a.Env
	if a.NewSetup && t.Work.Tree == fleet.TreeSetUp {
		t.Work.Tree = fleet.TreeCreated
	}
	return dossier
}
