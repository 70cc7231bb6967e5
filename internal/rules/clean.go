package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// MayClean refuses a task that may yet need its branch. lost says that no other branch has the task's work.
func MayClean(dossier fleet.Dossier, lost bool) error {
	t := dossier.Task
	if !t.State.Finished() || t.Live {
		return fleet.Conflict.Errorf("task %d has not finished", t.ID).Try("`midwatch cancel %d` ends it", t.ID)
	}
	for _, follower := range dossier.Followers {
		if lost && !follower.State.Finished() && follower.Work.Start == "" && slices.Contains(follower.Spec.After, t.ID) {
			return fleet.Conflict.Errorf("task %d is yet to start from the branch of task %d", follower.ID, t.ID)
		}
	}
	return checkUnattended(dossier)
}

// BeginClean gives up a task's worktree and snapshots, before they are removed.
func BeginClean(m Moment, dossier fleet.Dossier, lost bool) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	d.refuse(MayClean(dossier, lost))
	work := &t.Work
	work.Tree = fleet.TreeAbsent
	work.Vanished = false
	work.Kept = ""
	work.Snapshot = ""
	work.Files = ""
	d.putTask(t)
	return d.done()
}

// Cleaned records that a task's branch is gone. start and head bound the task's work as other
// branches have it. If both are empty the work was given up, and a later run starts afresh.
func Cleaned(m Moment, t fleet.Task, start, head string, leftovers bool) (fleet.Change, error) {
	d := m.draft()
	work := &t.Work
	reason := "cleaned by " + m.Actor.String()
	if head == "" && work.Head != "" {
		reason += fmt.Sprintf(", who gave up its work at %.12s", work.Head)
		t.Conversation = fleet.Conversation{}
		work.GivenUp = fleet.Commits{Start: work.Start, Head: work.Head}
		work.Changes = nil
		work.Landed = ""
		setSetback(&t, "")
		stopFollowing(d, &t)
	}
	work.Start = start
	work.Head = head
	work.Target = ""
	work.Cleaned = true
	work.Leftovers = leftovers
	if !leftovers {
		work.Ignored = nil
	}
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: reason})
	d.putTask(t)
	return d.done()
}
