package rules

import "github.com/midwatch/midwatch/internal/fleet"

// WithdrawFinding closes a gate that the patrol has opened, once its cause is gone. Such a gate holds no task.
func WithdrawFinding(m Moment, gate fleet.Gate) (fleet.Change, error) {
	d := m.draft()
	if gate.Open() {
		d.closeGate(gate, withdrawn, "the patrol no longer finds it")
	}
	return d.done()
}

// MayShelve reports whether nothing needs a task's worktree, and nobody has asked to keep it.
func MayShelve(t fleet.Task) bool { return MayPrune(t) && !t.Spec.Keep }

// Shelve gives up a finished task's worktree, after a snapshot has saved it and before it is removed.
// work names that snapshot, from which a later run restores the worktree.
func Shelve(m Moment, dossier fleet.Dossier, epoch int64, work fleet.Work) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	if !MayShelve(t) || t.Epoch != epoch {
		d.refuse(fleet.Conflict.Errorf("task %d has run again meanwhile", t.ID))
	}
	t.Work = work.Gone()
	t.Work.Kept = ""
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "the patrol removes its workspace, which is saved as " + work.Snapshot})
	d.putTask(t)
	return d.done()
}
