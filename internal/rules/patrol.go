package rules

import "github.com/midwatch/midwatch/internal/fleet"

// WithdrawFinding closes a gate of the patrol's whose cause is gone. It holds no task.
func WithdrawFinding(m Moment, gate fleet.Gate) (fleet.Change, error) {
	d := m.draft()
	if gate.Open() {
		d.close(gate, withdrawn, "the patrol no longer finds it")
	}
	return d.done()
}

// MayShelve reports whether nothing needs a task's worktree, and nobody has asked to keep it.
func MayShelve(t fleet.Task) bool { return MayPrune(t) && !t.Spec.Keep }

// Shelve gives up a finished task's worktree, once that is saved as work and
// before it is removed. A later run restores it from the snapshot.
func Shelve(m Moment, c fleet.Dossier, epoch int64, work fleet.Work) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	if !MayShelve(t) || t.Epoch != epoch {
		d.refuse(fleet.Conflict.Errorf("task %d has run again meanwhile", t.ID))
	}
	t.Work = work
	t.Work.Tree, t.Work.Vanished, t.Work.Kept = fleet.TreeAbsent, true, ""
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "the patrol removes its worktree, which is saved as " + work.Snapshot})
	d.putTask(t)
	return d.done()
}
