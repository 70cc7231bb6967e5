package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// MayClean refuses a task that may yet need its branch. lost says that no other branch has its work.
func MayClean(c fleet.Dossier, lost bool) error {
	t := c.Task
	if !t.State.Finished() || t.Live {
		return fleet.Conflict.Errorf("task %d has not finished", t.ID).Try("`midwatch cancel %d` ends it", t.ID)
	}
	for _, f := range c.Followers {
		if lost && !f.State.Finished() && f.Work.Start == "" && slices.Contains(f.Spec.After, t.ID) {
			return fleet.Conflict.Errorf("task %d is yet to start from the branch of task %d", f.ID, t.ID)
		}
	}
	return unattended(c)
}

// BeginClean gives up a task's worktree and snapshots, before they are removed.
func BeginClean(m Moment, c fleet.Dossier, lost bool) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	d.refuse(MayClean(c, lost))
	w := &t.Work
	w.Tree, w.Vanished, w.Kept, w.Snapshot, w.Files = fleet.TreeAbsent, false, "", "", ""
	d.putTask(t)
	return d.done()
}

// Cleaned records that a task's branch is gone. Other branches have its work
// from start to head; with neither, a later run starts afresh.
func Cleaned(m Moment, t fleet.Task, start, head string) (fleet.Change, error) {
	d, w := m.draft(), &t.Work
	reason := "cleaned by " + m.Actor.String()
	if head == "" && w.Head != "" {
		reason += fmt.Sprintf(", who gave up its work at %.12s", w.Head)
		t.Conversation, w.Changes = fleet.Conversation{}, nil
		setSetback(&t, "")
	}
	w.Start, w.Head, w.Target, w.Cleaned = start, head, "", true
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: reason})
	d.putTask(t)
	return d.done()
}
